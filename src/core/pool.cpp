#include "core/pool.hpp"

#include "core/keep_contents.hpp"
#include "core/parking.hpp"
#include "core/pressure.hpp"
#include "ctl/defaults.hpp"
#include "utils/log.hpp"

#include <cstddef>

namespace umf {
namespace {

using Ops = umf_memory_pool_ops_t;

// An older table is shorter, and nothing past its end may be read.
Result<Ops> upgrade(const Ops& given) {
    if (given.version > UMF_POOL_OPS_VERSION_CURRENT) {
        return fail(kNotSupported, "pool ops version %#x is newer than this library",
                    given.version);
    }
    Ops ops{};
    const bool current = given.version == UMF_POOL_OPS_VERSION_CURRENT;
    std::memcpy(&ops, &given, current ? sizeof ops : offsetof(Ops, ext_trim_memory));
    if (!ops.initialize || !ops.finalize || !ops.get_name) {
        return fail(kInvalidArgument,
                    "the pool's ops table lacks initialize, finalize or get_name");
    }
    return ops;
}

template <class Call>
umf_result_t explained(Call call, const char* function = UMF_CALLER_NAME) {
    const unsigned failures = failure_count();
    const umf_result_t result = call();
    return result == kOk ? kOk : explain({result, function}, failures, "the pool");
}

template <class Call>
auto in_client_code(Call call) {
    return [call] {
        const InClientCode scope;
        return call();
    };
}

} // namespace

class Pool::DeferredFree final : public Deferred {
public:
    DeferredFree(Pool& pool, void* pointer) : Deferred(&pool), pool_(pool), pointer_(pointer) {}
    umf_result_t release() override { return pointer_ ? pool_.free_by_member(pointer_) : kOk; }

private:
    Pool& pool_;
    void* pointer_;
};

Result<Pool*> Pool::create(const Ops& ops, Provider& provider, const void* params,
                           umf_pool_create_flags_t flags, bool builtin) {
    constexpr umf_pool_create_flags_t kOwnProvider = UMF_POOL_CREATE_FLAG_OWN_PROVIDER;
    constexpr umf_pool_create_flags_t kUntracked = UMF_POOL_CREATE_FLAG_DISABLE_TRACKING;
    if ((flags & ~(kOwnProvider | kUntracked)) != 0) {
        return fail(kInvalidArgument, "unknown pool creation flags in %#x", flags);
    }
    auto current = upgrade(ops);
    UMF_TRY(current);
    Owned<Pool> pool(new Pool(*current, provider, (flags & kOwnProvider) != 0));
    if (!pool) {
        return kOutOfMemory;
    }
    const bool tracked = (flags & kUntracked) == 0;
    if (!tracked) {
        pool->tracker_.only_count();
    }
    const umf_result_t result = explained([&] { return pool->start(params, tracked || builtin); });
    if (result != kOk) {
        report_cleanup(pool->tracker_.free_all());
        return result;
    }
    return pool.release();
}

umf_result_t Pool::start(const void* params, bool with_stand_in) {
    UMF_TRY(ops_.initialize(with_stand_in ? &tracker_.stand_in() : &provider(), params, &state_));
    const char* own_name = nullptr;
    umf_result_t result = ops_.get_name(state_, &own_name);
    if (result == kOk) {
        set_listed_name(own_name);
        result = ctl::pool_defaults().deliver(
            own_name, [&](auto& query) { return query.forward(ops_.ext_ctl, state_); });
    }
    if (result != kOk) {
        report_cleanup(ops_.finalize(state_));
        return result;
    }
    // Clients' pools clean up after their own failed post_initialize, and expect no finalize.
    UMF_TRY(send_post_initialize(ops_.ext_ctl, state_));
    log::write(log::Level::Info, "created pool %p, named %s", static_cast<void*>(this),
               own_name != nullptr ? own_name : "");
    return kOk;
}

void Pool::attach(BlockOwner& blocks, bool unmodified) {
    blocks_ = &blocks;
    unmodified_ = unmodified;
    front_ = unmodified ? blocks.front() : nullptr;
}

void Pool::publish() {
    provider().real().listed_pools.fetch_add(1);
    live_pools().add(*this);
}

umf_result_t Pool::destroy() {
    const Owned<Pool> self(this);
    // The provider of a hidden pool may be gone.
    if (live_pools().remove(*this)) {
        provider().real().listed_pools.fetch_sub(1);
    }
    deferred_.finish(this);
    umf_result_t result = kOk;
    {
        const KeepContents live_blocks;
        result = explained([&] { return ops_.finalize(state_); });
        keep_first_failure(result, tracker_.free_all());
    }
    if (owns_provider_) {
        keep_first_failure(result, provider().destroy());
    }
    return result;
}

template <class Call>
void* Pool::retry_under_budget(Call call) {
    void* block = nullptr;
    retry_if_over_budget(this, [&] { return (block = call()) != nullptr; });
    return block;
}

template <class Call>
void* Pool::allocate_by_member(Call call) {
    if (unmodified_) {
        void* block = call();
        return block != nullptr ? block : retry_under_budget(call);
    }
    deferred_.poll(DeferredQueue::kGlance);
    parking::poll(DeferredQueue::kGlance);
    const auto ask = in_client_code(call);
    void* block = ask();
    if (block == nullptr) {
        const bool freed_own = deferred_.poll(DeferredQueue::kAll);
        block = parking::poll(DeferredQueue::kAll) || freed_own ? ask() : nullptr;
        block = block != nullptr ? block : retry_under_budget(ask);
    }
    if (block != nullptr) {
        allocation_count_.fetch_add(1, std::memory_order_relaxed);
    }
    return block;
}

void* Pool::malloc(size_t size) {
    return allocate_by_member([=, this] { return ops_.malloc(state_, size); });
}

void* Pool::calloc(size_t count, size_t size) {
    return allocate_by_member([=, this] { return ops_.calloc(state_, count, size); });
}

void* Pool::aligned_malloc(size_t size, size_t alignment) {
    return allocate_by_member([=, this] { return ops_.aligned_malloc(state_, size, alignment); });
}

void* Pool::realloc(void* pointer, size_t size) {
    const auto call = [=, this] { return ops_.realloc(state_, pointer, size); };
    // With size 0, NULL is no failure: the block is gone, so there must be no retry.
    if (pointer == nullptr || (unmodified_ && size != 0)) {
        return allocate_by_member(call);
    }
    if (unmodified_) {
        return call();
    }
    const auto ask = in_client_code(call);
    void* block = ask();
    if (block == nullptr && size == 0) {
        allocation_count_.fetch_sub(1, std::memory_order_relaxed);
    } else if (block == nullptr) {
        block = deferred_.poll(DeferredQueue::kAll) ? ask() : nullptr;
        block = block != nullptr ? block : retry_under_budget(ask);
    }
    return block;
}

umf_result_t Pool::free_by_member(void* pointer) {
    return explained([&] { return ops_.free(state_, pointer); }, "free");
}

umf_result_t Pool::free(void* pointer) {
    if (unmodified_) {
        return ops_.free(state_, pointer);
    }
    UMF_TRY(free_by_member(pointer));
    if (pointer != nullptr) {
        allocation_count_.fetch_sub(1, std::memory_order_relaxed);
    }
    return kOk;
}

umf_result_t Pool::usable_size(const void* pointer, size_t* out) {
    return explained([&] { return ops_.malloc_usable_size(state_, pointer, out); });
}

umf_result_t Pool::last_allocation_error() {
    return ops_.get_last_allocation_error(state_);
}

umf_result_t Pool::name(const char** out) {
    return explained([&] { return ops_.get_name(state_, out); });
}

umf_result_t Pool::trim(size_t keep) {
    deferred_.poll(DeferredQueue::kAll);
    parking::poll(DeferredQueue::kAll);
    return explained(
        [&] { return ops_.ext_trim_memory ? ops_.ext_trim_memory(state_, keep) : kNotSupported; });
}

void Pool::give_back_unused() {
    deferred_.poll(DeferredQueue::kAll);
    if (blocks_ != nullptr) {
        blocks_->give_back_unused();
    } else if (ops_.ext_trim_memory != nullptr) {
        const umf_result_t result = ops_.ext_trim_memory(state_, 0);
        report_cleanup(result == kNotSupported ? kOk : result);
    }
}

bool Pool::knows_arguments_of(const ctl::Query& query) const {
    return unmodified_ || ops_.ext_ctl == nullptr || !query.has_placeholder();
}

umf_result_t Pool::control(const ctl::Query& query) {
    if (knows_arguments_of(query) && query.is("stats.alloc_count")) {
        return query.read_only(allocation_count());
    }
    return query.forward(ops_.ext_ctl, state_);
}

umf_result_t Pool::adopt(Range range, bool borrowed) {
    deferred_.poll(DeferredQueue::kGlance);
    parking::poll(DeferredQueue::kGlance);
    void* const pointer = range.pointer();
    const auto track = [&] { return tracker_.track(pointer, range.size, borrowed); };
    // The provider will free what is transferred, so it counts as given out from now on.
    const auto take = [&] {
        return borrowed ? track() : provider().meter().alloc(range.size, &pointer, track);
    };
    umf_result_t result = take();
    if (result != kOk && !borrowed) {
        retry_if_over_budget(this, [&] { return (result = take()) == kOk; });
    }
    UMF_TRY(result);
    allocation_count_.fetch_add(1, std::memory_order_relaxed);
    return kOk;
}

umf_result_t Pool::free_when(void* pointer, Owned<Fence>& work) {
    if (unmodified_) {
        return blocks_->free_when(pointer, work);
    }
    auto deferred = make<DeferredFree>(*this, pointer);
    UMF_TRY(deferred);
    (*deferred)->work = std::move(work);
    deferred_.poll(DeferredQueue::kGlance);
    deferred_.add(std::move(*deferred));
    if (pointer != nullptr) {
        allocation_count_.fetch_sub(1, std::memory_order_relaxed);
    }
    return kOk;
}

umf_result_t Pool::collect() {
    deferred_.poll(DeferredQueue::kAll);
    umf_result_t result = deferred_.take_failure();
    if (blocks_ != nullptr) {
        blocks_->deferred().poll(DeferredQueue::kAll);
        keep_first_failure(result, blocks_->deferred().take_failure());
    }
    parking::poll(DeferredQueue::kAll);
    return result;
}

size_t Pool::pending_frees() {
    return deferred_.size() + (blocks_ != nullptr ? blocks_->deferred().size() : 0);
}

size_t Pool::allocation_count() {
    return unmodified_ ? blocks_->usage().live_blocks : allocation_count_.load();
}

} // namespace umf
