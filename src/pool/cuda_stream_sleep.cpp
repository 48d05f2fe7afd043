// A stream-ordered pool that keeps its addresses and gives up the memory under them.
#include "ipc/channel/sender.hpp"
#include "ipc/exporter.hpp"
#include "ipc/pool_exports.hpp"
#include "pool/cuda_stream_pool.hpp"

namespace umf::cuda {
namespace {

umf_result_t fail_held(Range block, uint32_t process) {
    return fail(kOutOfResources,
                "process %u has the block at %p open; the pool can sleep once it has closed it",
                process, block.pointer());
}

umf_result_t fail_on_its_way(Range block) {
    return fail(kOutOfResources,
                "the block at %p is in a hand-over or a message; the pool can sleep once that has "
                "been received and closed, or cancelled",
                block.pointer());
}

// For a block that for_each_export is showing.
bool is_on_its_way(Exports& exports, Range block) UMF_UNCHECKED_LOCKS {
    for (ipc::Loan& loan : static_cast<ipc::PoolExports&>(exports).first_from(block.base)->loans) {
        if (loan.outstanding()) {
            return true;
        }
    }
    return false;
}

} // namespace

umf_result_t StreamPool::check_awake() const {
    return phase_ == Phase::Awake ? kOk : fail(kNotSupported, "the pool is asleep; wake it first");
}

// Waits for any other change to end, and for all threads to put down the memory that they have in
// hand. Gives the phase that was there.
StreamPool::Phase StreamPool::begin_change(Phase change) {
    const WholeLock lock(*this);
    while (phase_ != Phase::Awake && phase_ != Phase::Asleep) {
        supply_changed_.wait(mutex_);
    }
    const Phase before = phase_;
    set_phase_and_wait(before == Phase::Awake ? change : Phase::Sleeping);
    return before;
}

void StreamPool::set_phase_and_wait(Phase phase) {
    phase_ = phase;
    supply_changed_.notify_all();
    while (phase != Phase::Awake && suppliers_ != 0) {
        supply_changed_.wait(mutex_);
    }
}

void StreamPool::set_phase(Phase phase) {
    const WholeLock lock(*this);
    set_phase_and_wait(phase);
}

// Handles lead to the present memory, so they must go stale. A refusal comes before that, unless a
// peer opens a block at this very moment.
umf_result_t StreamPool::end_exports() {
    Vector<Range> exported;
    umf_result_t result = kOk;
    Range held;
    Range on_its_way;
    uint32_t holder = 0;
    ipc::for_each_export(*this, [&](const ipc::Export& one) {
        // This comes first, since a receiver takes its hold before the loan ends.
        on_its_way = is_on_its_way(*regions().exports.load(), one.range) ? one.range : on_its_way;
        one.for_each_holder([&](uint32_t process) {
            held = one.range;
            holder = process;
        });
        keep_first_failure(result, one.freed ? kOk : exported.push_back(one.range));
    });
    UMF_TRY(held.size != 0 ? fail_held(held, holder) : result);
    UMF_TRY(on_its_way.size != 0 ? fail_on_its_way(on_its_way) : kOk);
    const WholeLock lock(*this);
    for (Extras& extras : all_extras_) {
        if (extras.holders && extras.holders->query() != FenceStatus::Pending) {
            extras.holders.reset();
        }
    }
    for (const Range block : exported) {
        const Place place = place_of(block.base);
        if (place.piece == nullptr ||
            heap::Space::status_of(*place.piece) != heap::BlockStatus::Exported) {
            continue;
        }
        auto extras = provide_extras(*place.piece);
        UMF_TRY(extras);
        UMF_TRY(regions().exports.load()->end_block(block.base).store(&(*extras)->holders));
        if ((*extras)->holders) {
            return fail(kOutOfResources, "a peer has just opened the block at %p; try again later",
                        block.pointer());
        }
    }
    return kOk;
}

umf_result_t StreamPool::copy_contents(bool to_host) {
    return cuda_.run_in_own_stream([&](CUstream stream) {
        uintptr_t host = backup_.base;
        for (const Range range : sleeping_) {
            UMF_TRY(UMF_CUDA_CALL(cuMemcpyAsync, to_host ? host : range.base,
                                  to_host ? range.base : host, range.size, stream));
            host += range.size;
        }
        return kOk;
    });
}

umf_result_t StreamPool::set_asleep(bool asleep) {
    for (const Range range : sleeping_) {
        UMF_TRY(memory_->set_asleep(range, asleep));
    }
    return kOk;
}

umf_result_t StreamPool::free_pinned(Range memory) {
    if (memory.size == 0) {
        return kOk;
    }
    ProviderScope scope;
    UMF_TRY(scope.enter(context_));
    return UMF_CUDA_CALL(cuMemFreeHost, memory.pointer());
}

umf_result_t StreamPool::drop_backup() {
    Range backup;
    {
        const WholeLock lock(*this);
        backup = phase_ == Phase::Awake ? std::exchange(backup_, {}) : Range{};
    }
    return free_pinned(backup);
}

// Everything but the unmapping, so a failure leaves the pool awake and whole.
umf_result_t StreamPool::prepare_to_sleep(bool save) {
    // A sender would take the end of their exports for their free, and forget them.
    ipc::channel::Sender::free_spare_blocks(*this);
    UMF_TRY(end_exports());
    UMF_TRY(release_unused(0, true));
    size_t bytes = 0;
    {
        const WholeLock lock(*this);
        set_phase_and_wait(Phase::Sleeping);
        sleeping_.clear();
        UMF_TRY(ranges_.for_each_region([&](Range region) {
            bytes += region.size;
            return sleeping_.push_back(region);
        }));
    }
    saved_ = save;
    // Pinning takes many times as long as the copy, so the buffer is kept for the next sleep.
    if (void* memory = nullptr; save && backup_.size < bytes) {
        UMF_TRY(free_pinned(std::exchange(backup_, {})));
        UMF_TRY(UMF_CUDA_CALL(cuMemHostAlloc, &memory, bytes, 0));
        backup_ = {address_of(memory), bytes};
    }
    return save ? copy_contents(true) : kOk;
}

umf_result_t StreamPool::sleep(bool save) {
    UMF_TRY(cuda_.check_virtual());
    UMF_TRY(provider().check_not_parents());
    if (regions().observed()) {
        return fail(kNotSupported, "an observer has registered the pool's memory; remove it first");
    }
    ProviderScope scope;
    UMF_TRY(scope.enter(context_));
    const Phase before = begin_change(Phase::Trimming);
    if (const umf_result_t result = before == Phase::Awake ? prepare_to_sleep(save) : kOk) {
        set_phase(Phase::Awake);
        return result;
    }
    const umf_result_t result = set_asleep(true);
    set_phase(Phase::Asleep);
    return result;
}

umf_result_t StreamPool::wake() {
    ProviderScope scope;
    UMF_TRY(scope.enter(context_));
    if (begin_change(Phase::Awake) == Phase::Awake) {
        return kOk;
    }
    umf_result_t result = set_asleep(false);
    result = result == kOk && saved_ ? copy_contents(false) : result;
    if (result != kOk) {
        const ErrorText why(last_error_text());
        report_cleanup(set_asleep(true));
        fail(result, "the pool sleeps on, and can be woken later: %s", why.c_str());
    }
    set_phase(result == kOk ? Phase::Awake : Phase::Asleep);
    return result;
}

} // namespace umf::cuda
