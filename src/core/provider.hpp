#pragma once

#include "core/ledger.hpp"
#include "core/memory_traits.hpp"
#include "core/registry.hpp"
#include "ctl/query.hpp"
#include "utils/immortal.hpp"
#include "utils/metadata.hpp"

#include <umf/memory_provider_gpu.h>

struct umf_memory_provider_t {};

namespace umf {

class BuiltinProvider;
class Regions;
class Storage;

// An ops table of any version with its state. Each method makes one call to the member of the
// same meaning, and checks no argument.
class Provider : public umf_memory_provider_t, public metadata::Object, public Registered, Pinned {
public:
    struct Wrapping {
        Provider& inner;
        const umf_memory_provider_ops_t& overrides;
    };

    static Result<Provider*> create(const umf_memory_provider_ops_t& ops, const void* params,
                                    const Wrapping* wrapping = nullptr);

    // One whose NULL members are the inner provider's.
    static Result<Provider*> wrap(Provider& inner, const umf_memory_provider_ops_t& overrides,
                                  void* context);

    // Deletes the object, whatever the result. A persistent provider lingers until the ranges that
    // peers hold have come back, so that their storage is not lost.
    umf_result_t destroy();
    void add_reference() { references_.fetch_add(1); }
    umf_result_t drop_reference();

    // `real`, if given, is the provider that this one stands in for.
    Provider(const umf_memory_provider_ops_t& ops, void* state, Provider* real = nullptr);

    static Provider* from(umf_memory_provider_handle_t handle) {
        return static_cast<Provider*>(handle);
    }

    umf_result_t alloc(size_t size, size_t alignment, void** out);
    umf_result_t free(void* pointer, size_t size);
    umf_result_t last_native_error(const char** message, int32_t* code);
    umf_result_t recommended_page_size(size_t size, size_t* out);
    umf_result_t min_page_size(const void* pointer, size_t* out);
    umf_result_t cache_line_size(size_t* out);
    umf_result_t name(const char** out);
    umf_result_t purge_lazy(void* pointer, size_t size);
    umf_result_t purge_force(void* pointer, size_t size);
    umf_result_t merge(void* lower, void* upper, size_t total);
    umf_result_t split(void* pointer, size_t total, size_t first);
    umf_result_t ipc_blob_size(size_t* out);
    umf_result_t get_ipc_blob(const void* pointer, size_t size, void* blob);
    umf_result_t put_ipc_blob(void* blob);
    umf_result_t open_ipc_blob(void* blob, void** out);
    umf_result_t close_ipc_mapping(void* pointer, size_t size);
    umf_result_t property(const void* pointer, umf_memory_property_id_t id, void* out);
    umf_result_t property_size(umf_memory_property_id_t id, size_t* out);
    umf_result_t control(const ctl::Query& query);

    // For memory that the host can't access.
    umf_result_t fill_with_zeros(Range range);
    umf_result_t copy(void* to, const void* from, size_t size);

    // As Storage::claim, and the memory then counts as given out.
    Result<bool> claim(Range addresses);

    // Ends an allocation whose bytes another process still uses.
    umf_result_t abandon(Range range);

    // Refuses in a forked child, if the memory is shared with its parent.
    umf_result_t check_not_parents() {
        return real_->owned_in_.load().inherited() ? real_->check_after_fork(0) : kOk;
    }

    // Whether its allocations may be charged to the budget, as its own or a wrapped provider's.
    bool draws_on(const Budget& budget);

    // Probes by the library itself: a refusal is no failure, and leaves no trace.
    umf_usm_memory_type_t pointer_type(const void* pointer);
    size_t min_page_size_or_zero();
    // Tries a split at an address that is no allocation.
    bool can_split(size_t page);

    // Nothing is known of a client's purge, but it would not offer one that does harm.
    bool may_be_purged() const {
        return traits().purgeable ||
               (real_->innermost_ == nullptr && real_->ops_.ext_purge_force != nullptr);
    }
    bool has_split_and_merge() const { return real_->ops_.ext_allocation_split != nullptr; }

    // The provider behind any stand-ins; else this one.
    Provider& real() const { return *real_; }

    // NULL unless this is a stand-in.
    Regions* stands_in_for() const {
        return real_ != this ? static_cast<Regions*>(state_) : nullptr;
    }

    Ledger& ledger() const { return real_->ledger_; }
    const MemoryTraits& traits() const { return real_->traits_; }

    umf_result_t set_traits(const MemoryTraits& traits);

    // NULL unless it, or what it wraps, has any.
    Storage* storage() const { return storage_; }

    // NULL for a client's provider, even one that wraps ours.
    BuiltinProvider* builtin() const { return real_->builtin_; }

    // Never less than the number of visible pools over it; unused in a stand-in.
    std::atomic<size_t> listed_pools{0};

private:
    template <class... Parameters, class... Arguments>
    umf_result_t call(const char* what, umf_result_t (*member)(void*, Parameters...),
                      Arguments... arguments);
    umf_result_t start(bool with_post_initialize, const Wrapping* wrapping);
    bool answers_every_path();
    UMF_COLD umf_result_t check_after_fork(uintptr_t address);
    umf_result_t answer_from_ledger(const ctl::Query& query);

    umf_memory_provider_ops_t ops_;
    void* state_;
    Provider* real_;

    // The rest is unused in a stand-in.
    BuiltinProvider* builtin_ = nullptr;
    // What `wrap` was given, and the built-in provider at the end of that chain.
    Provider* inner_ = nullptr;
    BuiltinProvider* innermost_ = nullptr;
    Storage* storage_ = nullptr;
    MemoryTraits traits_;
    Ledger ledger_;
    std::atomic<size_t> references_{1};
    std::atomic<uint64_t> budgets_charged_{0};
    // A child claims it on finding that its memory is private.
    std::atomic<ProcessStamp> owned_in_{ProcessStamp()};
    std::atomic<bool> found_shared_{false};
};

// Tells a new provider or pool that its defaults are in. A table with no control member, or one
// that doesn't know the path, has nothing to do.
umf_result_t send_post_initialize(ctl::Query::Member control, void* state);

} // namespace umf
