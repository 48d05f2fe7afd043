#include "core/pool.hpp"

#include "core/call_context.hpp"
#include "core/held_ranges.hpp"

namespace umf {

umf_result_t Pool::end() {
    const Owned<Pool> self(this);
    if (BlockWatcher* watcher = std::exchange(watcher_, nullptr)) {
        watcher->pool_ended(*this);
    }
    // Blocks that peers hold are released too, and only their regions then wait.
    regions_.stop_purging();
    deferred_.finish();
    const KeepContents live_blocks(!knows_blocks() || usage().live_blocks != 0);
    umf_result_t result = finalize();
    keep_first_failure(result, regions_.free_all());
    return result;
}

umf_result_t Pool::destroy() {
    Provider* owned = owns_provider_ ? &provider() : nullptr;
    // The provider of a hidden pool may be gone.
    if (live_pools.remove(*this)) {
        provider().real().listed_pools.fetch_sub(1);
    }
    umf_result_t result = end();
    keep_first_failure(result, owned != nullptr ? owned->destroy() : kOk);
    return result;
}

umf_result_t Pool::enter_slow_path() {
    UMF_TRY(provider().check_not_parents());
    deferred_.glance();
    held_ranges::glance();
    return kOk;
}

template <class Attempt>
UMF_INLINE void* Pool::serve(Attempt attempt) {
    Result<void*> block = attempt();
    if (!block) [[unlikely]] {
        if (is_bad_request(block.code()) ||
            !reclaim_and_retry(this, [&] { return static_cast<bool>(block = attempt()); })) {
            set_last_error(block.code());
            return nullptr;
        }
    }
    note_use();
    return *block;
}

void* Pool::malloc(size_t size) {
    return tell_allocated(serve([=, this] { return allocate(size, 0); }), size);
}

void* Pool::calloc(size_t count, size_t size) {
    return tell_allocated(serve([=, this] { return allocate_zeroed(count, size); }), count * size);
}

void* Pool::realloc(void* pointer, size_t size) {
    return tell_allocated(
        serve([=, this] {
            Result<void*> moved = kUnknown;
            tell_freed(pointer, [&] { return (moved = reallocate(pointer, size)).code(); });
            return moved;
        }),
        size);
}

void* Pool::aligned_malloc(size_t size, size_t alignment) {
    return tell_allocated(serve([=, this] { return allocate_aligned(size, alignment); }), size);
}

umf_result_t Pool::free(void* pointer) {
    const umf_result_t result = tell_freed(pointer, [&] { return deallocate(pointer); });
    note_use();
    note_room(false);
    return result;
}

Result<void*> Pool::allocate_aligned(size_t size, size_t alignment) {
    return is_zero_or_power_of_two(alignment) ? allocate(size, alignment)
                                              : fail_alignment(alignment);
}

Result<void*> Pool::allocate_zeroed(size_t /*count*/, size_t /*size*/) {
    return fail(kNotSupported, "pool \"%s\" never touches its memory, so it has no calloc",
                name_.c_str());
}

Result<void*> Pool::reallocate(void* /*pointer*/, size_t /*size*/) {
    return fail(kNotSupported, "pool \"%s\" never touches its memory, so it has no realloc",
                name_.c_str());
}

umf_result_t Pool::trim_to(size_t /*keep*/) {
    return fail(kNotSupported, "pool \"%s\" keeps nothing to trim", name_.c_str());
}

umf_result_t Pool::trim(size_t keep) {
    deferred_.poll_all();
    held_ranges::poll_all();
    if (keep == 0) {
        trim_claims();
    }
    return trim_to(keep);
}

bool Pool::reclaim(Reclaim step) {
    bool any = false;
    if (step.level != Reclaim::ToProvider && step.thorough) {
        any = deferred_.poll_all();
        any |= step.level == Reclaim::WithinPool && held_ranges::poll_all();
    }
    if (!may_have_unused(step.thorough) || provider().check_not_parents() != kOk) {
        return any;
    }
    if (step.level == Reclaim::WithinPool) {
        return give_back_unused(step) || any;
    }
    unused_ = Unused::BeingReclaimed;
    any |= give_back_unused(step);
    any |= trim_claims();
    // Nothing tells when a fence ends, or what a client's pool does by itself.
    const bool settled = step.thorough && deferred_.size() == 0 && knows_blocks();
    Unused undisturbed = Unused::BeingReclaimed;
    unused_.compare_exchange_strong(undisturbed, settled ? Unused::None : Unused::Remote);
    if (step.thorough && !settled) {
        note_reclaimable();
    }
    return any;
}

void Pool::set_last_error(umf_result_t error) const {
    if (last_error_ != nullptr) {
        last_error_->set({error, 0});
    }
}

umf_result_t Pool::last_allocation_error() {
    return this_thread() ? static_cast<umf_result_t>(last_error_->get().code) : kOutOfMemory;
}

umf_result_t Pool::name(const char** out) {
    *out = name_.c_str();
    return kOk;
}

Result<Range> Pool::find_block(const void* pointer, bool /*to_export*/) {
    const Range region = regions_.bounds_at(address_of(pointer));
    if (region.size == 0) {
        return fail(kInvalidArgument, "%p is in no block of this pool", pointer);
    }
    return region;
}

umf_result_t Pool::usable_size(const void* pointer, size_t* out) {
    if (out == nullptr) {
        return fail_null();
    }
    auto block = pointer != nullptr ? find_block(pointer, false) : Range{};
    UMF_TRY(block);
    *out = block->end() - address_of(pointer);
    return kOk;
}

Result<Owned<Deferred>> Pool::withdraw(void* pointer) {
    struct Free final : Deferred {
        umf_result_t release() override { return block != nullptr ? pool->free(block) : kOk; }
        Pool* pool = nullptr;
        void* block = nullptr;
    };
    auto made = make<Free>();
    UMF_TRY(made);
    (*made)->pool = this;
    (*made)->block = pointer;
    (*made)->is_block = pointer != nullptr;
    (*made)->size = regions_.bounds_at(address_of(pointer)).size;
    return Owned<Deferred>(std::move(*made));
}

umf_result_t Pool::free_when(void* pointer, Owned<Fence>& work) {
    Result<Owned<Deferred>> deferred = kUnknown;
    UMF_TRY(tell_freed(pointer, [&] { return (deferred = withdraw(pointer)).code(); }));
    if (!work && !(*deferred)->holders) {
        return (*deferred)->release();
    }
    (*deferred)->work = std::move(work);
    deferred_.glance();
    deferred_.add(std::move(*deferred));
    note_use();
    // So that a request comes to poll the fence.
    note_room(false);
    return kOk;
}

umf_result_t Pool::collect() {
    deferred_.poll_all();
    umf_result_t result = deferred_.take_failure();
    for (Pool* part : parts_) {
        Pool& inner = part != this ? *part : block_keeper();
        keep_first_failure(result, &inner != this ? inner.collect() : kOk);
    }
    held_ranges::poll_all();
    return result;
}

size_t Pool::pending_frees() {
    size_t count = deferred_.size();
    for (Pool* part : parts_) {
        Pool& inner = part != this ? *part : block_keeper();
        count += &inner != this ? inner.pending_frees() : 0;
    }
    return count;
}

size_t Pool::allocation_count() {
    size_t count = 0;
    for (Pool* part : parts_) {
        const size_t live = part->usage().live_blocks;
        count += live - std::min(live, part->deferred_.blocks());
    }
    return count;
}

bool Pool::contains(const void* pointer) const {
    return std::any_of(parts_.begin(), parts_.end(),
                       [&](const Pool* part) { return part->regions_.contains(pointer); });
}

void Pool::become_part_of(Pool* whole, Refusals* refusals) {
    refusals_ = refusals;
    block_keeper().refusals_ = refusals;
    whole_ = whole != nullptr ? whole : this;
    live_bytes().count_towards(whole != nullptr ? &whole->live_bytes() : nullptr);
}

umf_result_t Pool::adopt(Range /*range*/, bool /*transferred*/) {
    return fail(kInvalidArgument, "only a pool made from umfxAdoptionPoolOps adopts memory");
}

} // namespace umf
