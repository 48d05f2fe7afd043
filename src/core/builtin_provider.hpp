// What all built-in providers share: the ops table and the name.
#pragma once

#include "core/memory_traits.hpp"
#include "core/ops_member.hpp"
#include "core/params.hpp"
#include "ctl/query.hpp"
#include "utils/fork.hpp"
#include "utils/function_ref.hpp"
#include "utils/range.hpp"

#include <umf/memory_provider.h>

namespace umf {

class Storage;
namespace ipc {
struct Route;
}

// Methods that are not overridden answer NOT_SUPPORTED. Outputs are never NULL.
class BuiltinProvider : public metadata::Object, Pinned {
public:
    virtual ~BuiltinProvider() = default;

    // `Self` has `static Result<Owned<Self>> create(const Self::Parameters&)`, and Parameters
    // derives from Params. Only a table made `with_properties` has the two property members.
    template <class Self>
    static constexpr umf_memory_provider_ops_t ops(bool with_properties = false);

    // NULL unless the table allocates and frees through our members.
    static BuiltinProvider* behind(const umf_memory_provider_ops_t& ops, void* state);

    static bool answers_control(const umf_memory_provider_ops_t& ops);
    static bool exports_parts(const umf_memory_provider_ops_t& ops);

    // The statistics, which its control member passes on to the Provider with NOT_SUPPORTED.
    static bool is_for_ledger(const ctl::Query& query);

    // The part of the clean-up that can fail. The destructor follows.
    virtual umf_result_t finalize() { return kOk; }

    virtual Result<void*> alloc(size_t size, size_t alignment) = 0;

    // Refuses memory from other code that it can tell is not of its kind, or that it could not
    // free.
    virtual umf_result_t check_adoptable(Range /*range*/, bool /*transferred*/) { return kOk; }

    // A pool has made the allocation, and will free it only when nothing uses it.
    virtual void given_to_pool(void* /*pointer*/) {}

    // A tracked pool is about to make the allocation a region. A failure has it freed again.
    virtual umf_result_t became_region(void* /*pointer*/) { return kOk; }

    // Never given NULL. `size` may be 0.
    virtual umf_result_t free(void* pointer, size_t size) = 0;

    // In place of free, for memory whose bytes must stay as they are: a persistent provider's live
    // blocks, or what a peer or the parent process uses. It is never handed out again.
    virtual umf_result_t keep(Range /*range*/) { return kOk; }

    virtual umf_result_t last_native_error(const char** message, int32_t* code) = 0;
    virtual Result<size_t> min_page_size(const void* pointer) = 0;
    virtual Result<size_t> recommended_page_size(size_t /*size*/) { return min_page_size(nullptr); }
    virtual size_t cache_line_size() { return kCacheLine; }
    virtual umf_result_t purge_lazy(void* pointer, size_t size);
    virtual umf_result_t purge_force(void* pointer, size_t size);
    virtual umf_result_t merge(void* lower, void* upper, size_t total);
    virtual umf_result_t split(void* pointer, size_t total, size_t first);
    virtual Result<size_t> ipc_blob_size();
    virtual umf_result_t get_ipc_blob(const void* pointer, size_t size, void* blob);
    // Only pools may export a part of an allocation. False if this is known to be such a part.
    virtual bool starts_allocation(const void* /*pointer*/) { return true; }
    virtual umf_result_t put_ipc_blob(void* blob);
    virtual Result<void*> open_ipc_blob(void* blob);
    // The descriptors with which a blob of device memory opens even without its exporter.
    using RouteVisitor = FunctionRef<umf_result_t(const ipc::Route&)>;
    virtual umf_result_t for_each_ipc_route(const void* /*blob*/, RouteVisitor /*visit*/) {
        return kOk;
    }
    virtual umf_result_t close_ipc_mapping(void* pointer, size_t size);
    virtual umf_result_t property(const void* pointer, umf_memory_property_id_t id, void* out);
    virtual Result<size_t> property_size(umf_memory_property_id_t id);

    // The provider's own control leaves.
    virtual umf_result_t control(const ctl::Query& /*query*/) { return kInvalidPath; }

    // The same throughout the provider's life.
    virtual MemoryTraits traits() const { return {}; }

    // NULL unless a later process can find its bytes again.
    virtual Storage* storage() { return nullptr; }

    // Only advice.
    virtual void advise_huge_pages(Range /*pages*/, bool /*wanted*/) {}

    // For memory that the host can't access. The work is complete when they return.
    virtual umf_result_t fill_with_zeros(Range range);
    virtual umf_result_t copy(void* to, const void* from, size_t size);

    const char* name() const { return name_.c_str(); }

    template <class Self>
    bool is() const {
        return default_name_ == Self::Parameters::kDefaultName;
    }

protected:
    umf_result_t unsupported(const char* operation) const;

private:
    struct Members;

    template <class Self>
    static umf_result_t initialize(const void* params, void** state) {
        auto typed = Self::Parameters::from(params);
        UMF_TRY(typed);
        auto provider = Self::create(**typed);
        UMF_TRY(provider);
        BuiltinProvider* base = provider->release();
        base->name_ = (*typed)->name;
        base->default_name_ = Self::Parameters::kDefaultName;
        *state = base;
        return kOk;
    }

    // A client may call the members directly, so they guard a parent's memory as Provider does.
    bool is_parents() const { return made_in_.inherited() && traits().shared == true; }

    ProcessStamp made_in_;
    Name name_;
    std::string_view default_name_;
};

// The members of every built-in table that do more than call a method. Clients may call them
// directly.
struct BuiltinProvider::Members {
    static umf_result_t finalize(void* state);
    static umf_result_t alloc(void* state, size_t size, size_t alignment, void** out);
    static umf_result_t free(void* state, void* pointer, size_t size);
    static umf_result_t last_native_error(void* state, const char** message, int32_t* code);
    static umf_result_t cache_line_size(void* state, size_t* out);
    static umf_result_t purge_lazy(void* state, void* pointer, size_t size);
    static umf_result_t purge_force(void* state, void* pointer, size_t size);
    static umf_result_t get_ipc_blob(void* state, const void* pointer, size_t size, void* blob);
    static umf_result_t property(void* state, const void* pointer, umf_memory_property_id_t id,
                                 void* out);
    static umf_result_t property_size(void* state, umf_memory_property_id_t id, size_t* out);
    static umf_result_t control(void* state, umf_ctl_query_source_t source, const char* path,
                                void* argument, size_t size, umf_ctl_query_type_t kind,
                                va_list rest);
};

template <class Self>
constexpr umf_memory_provider_ops_t BuiltinProvider::ops(bool with_properties) {
    return {
        .version = UMF_PROVIDER_OPS_VERSION_CURRENT,
        .initialize = initialize<Self>,
        .finalize = Members::finalize,
        .alloc = Members::alloc,
        .free = Members::free,
        .get_last_native_error = Members::last_native_error,
        .get_recommended_page_size = OpsMember<&BuiltinProvider::recommended_page_size>::call,
        .get_min_page_size = OpsMember<&BuiltinProvider::min_page_size>::call,
        .get_name =
            get_builtin_name<BuiltinProvider, &BuiltinProvider::name_, typename Self::Parameters>,
        .ext_purge_lazy = Members::purge_lazy,
        .ext_purge_force = Members::purge_force,
        .ext_allocation_merge = OpsMember<&BuiltinProvider::merge>::call,
        .ext_allocation_split = OpsMember<&BuiltinProvider::split>::call,
        .ext_get_ipc_handle_size = OpsMember<&BuiltinProvider::ipc_blob_size>::call,
        .ext_get_ipc_handle = Members::get_ipc_blob,
        .ext_put_ipc_handle = OpsMember<&BuiltinProvider::put_ipc_blob>::call,
        .ext_open_ipc_handle = OpsMember<&BuiltinProvider::open_ipc_blob>::call,
        .ext_close_ipc_handle = OpsMember<&BuiltinProvider::close_ipc_mapping>::call,
        .ext_ctl = Members::control,
        .ext_get_allocation_properties = with_properties ? Members::property : nullptr,
        .ext_get_allocation_properties_size = with_properties ? Members::property_size : nullptr,
        .get_cache_line_size = Members::cache_line_size};
}

} // namespace umf
