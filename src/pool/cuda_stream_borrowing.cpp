// How memory passes from one tenant of a stream-ordered pool to another.
#include "pool/cuda_stream_pool.hpp"

namespace umf::cuda {

using heap::Piece;
using Kind = Tenant::Kind;

namespace {

// So that a stream's next small blocks need no loan of their own.
constexpr size_t kLeastLoan = 256 * kKiB;

// A short remainder would lie between two tenants, and be of use to neither. A long one stays, or
// its lender would soon have to wait for the borrower to get it back.
constexpr size_t kMostLoanOverNeed = 4;

// Each run may have a piece of every tenant.
constexpr size_t kMostRunsTried = 32;

// A graph writes to its free memory at every launch, so only a later graph may have that.
bool may_lend(const Tenant& lender, const Tenant& borrower) {
    return &lender != &borrower &&
           (lender.kind != Kind::Captured ||
            (borrower.kind == Kind::Captured && borrower.key != lender.key));
}

bool comes_after(const Caller& caller, Tenant& lender, bool waiting) {
    return waiting ? lender.hold_up(caller.handle) : lender.is_settled();
}

} // namespace

// A cache that is in proportion to its stream's blocks is worth more than the memory in it.
bool StreamPool::should_empty_cache(const Tenant& tenant, const Request& request) {
    const size_t allowed = std::min(tenant.small.live_bytes(), kMostCached);
    return request.size <= Tenant::kLargestSmall &&
           tenant.small.cached_bytes() > (request.pressed ? 0 : allowed);
}

Result<Piece*> StreamPool::obtain(Tenant& tenant, Request& request) {
    const Caller& caller = request.caller;
    for (bool has_polled = false, may_replace = true;;) {
        TenantSpace& space = tenant.space_for(request.size);
        auto piece = space.take(request.size, request.alignment);
        UMF_TRY(piece);
        if (*piece != nullptr) {
            const Range chunk = may_replace && may_replace_chunks(tenant, request.size)
                                    ? chunk_to_replace(tenant, **piece)
                                    : Range{};
            if (chunk.size == 0) {
                return piece;
            }
            space.give_back(**piece);
            may_replace = false;
            report_cleanup(replace_chunk(space, request, chunk));
            continue;
        }
        if (should_empty_cache(tenant, request)) {
            tenant.empty_cache();
            continue;
        }
        const bool may_wait = caller.state == Caller::State::Ready && takes_work(caller.handle);
        bool helped = false;
        UMF_TRY(borrow(tenant, request, false).store(&helped));
        UMF_TRY(!helped && may_wait ? borrow(tenant, request, true).store(&helped) : kOk);
        UMF_TRY(!helped && may_wait ? borrow_pending(tenant, request).store(&helped) : kOk);
        if (!helped && !std::exchange(has_polled, true) && deferred().size() != 0) {
            const Unlock unlocked(mutex_);
            deferred().poll_all();
            continue;
        }
        UMF_TRY(helped ? kOk : grow(tenant, request));
    }
}

// A private heap takes no more from the common one than it needs, since it never gives it back.
Result<bool> StreamPool::borrow(Tenant& tenant, const Request& request, bool waiting) {
    Result<bool> helped = borrow_fit(tenant, request, *tenant.heap, waiting);
    if (helped && !*helped) {
        helped = borrow_run(tenant, request, waiting);
    }
    if (helped && !*helped) {
        helped = borrow_all(tenant, request, waiting);
    }
    if (helped && !*helped && tenant.heap != &common_) {
        helped = borrow_fit(tenant, request, common_, waiting);
    }
    // Whoever borrows from this tenant in turn must come after the wait.
    tenant.ranges_unfenced |= waiting && helped.value_or(true);
    return helped;
}

Result<bool> StreamPool::borrow_fit(Tenant& tenant, const Request& request, Heap& from,
                                    bool waiting) {
    for (Tenant& lender : from.tenants) {
        if (sweep(lender) || !may_lend(lender, tenant)) {
            continue;
        }
        if (should_empty_cache(lender, request) && (!lender.cache_unfenced || lender.is_legacy())) {
            lender.empty_cache();
        }
        TenantSpace& space = lender.space_for(request.size);
        const Piece* piece = space.find_free(request.room());
        if (piece != nullptr && comes_after(request.caller, lender, waiting)) {
            const size_t needed = std::max(request.room(), kLeastLoan);
            const bool whole =
                piece->range.size <= (&from == tenant.heap ? kMostLoanOverNeed * needed : needed);
            const size_t size = whole ? piece->range.size : needed;
            UMF_TRY(ranges_.move(space, {piece->range.base, size}, tenant.space_like(space)));
            return true;
        }
    }
    return false;
}

// Joins neighbouring free pieces of several tenants, around the largest piece of one of them.
Result<bool> StreamPool::borrow_run(Tenant& tenant, const Request& request, bool waiting) {
    TenantSpace& own = tenant.space_for(request.size);
    const auto free_at = [&](uintptr_t address) UMF_UNCHECKED_LOCKS {
        const Place place = place_of(address);
        return place.piece != nullptr && place.piece->free && place.tenant().heap == tenant.heap &&
                       (place.space == &own || may_lend(place.tenant(), tenant)) &&
                       &tenant.space_like(*place.space) == &own
                   ? place.piece->range
                   : Range{};
    };
    size_t tried = 0;
    for (Tenant& other : tenant.heap->tenants) {
        const Piece* largest = other.space_like(own).ranges.next_smaller_free(nullptr);
        Range run = largest != nullptr ? free_at(largest->range.base) : Range{};
        if (run.size != 0 && ++tried > kMostRunsTried) {
            break;
        }
        for (Range next = run; next.size != 0 && run.size < request.room();) {
            next = free_at(run.end());
            next = next.size != 0 ? next : free_at(run.base - 1);
            run = {next.size != 0 ? std::min(run.base, next.base) : run.base, run.size + next.size};
        }
        bool any = false;
        for (uintptr_t next = run.base; run.size >= request.room() && next < run.end();) {
            const Place place = place_of(next);
            const Range part = place.piece->range;
            next = part.end();
            if (place.space != &own && comes_after(request.caller, place.tenant(), waiting)) {
                UMF_TRY(ranges_.move(*place.space, part, own));
                any = true;
            }
        }
        if (any) {
            return true;
        }
    }
    return false;
}

// Pieces that are too small may have neighbours in other tenants, or chunks that can be moved. A
// stream does not wait for scraps.
Result<bool> StreamPool::borrow_all(Tenant& tenant, const Request& request, bool waiting) {
    const size_t worth_a_wait = request.pressed ? 1 : 2 * Tenant::kLargestSmall;
    bool any = false;
    for (Tenant& lender : tenant.heap->tenants) {
        TenantSpace& space = lender.space_for(request.size);
        if (space.ranges.free_bytes() >= (waiting ? worth_a_wait : 1) && may_lend(lender, tenant) &&
            comes_after(request.caller, lender, waiting)) {
            UMF_TRY(ranges_.move_all(space, tenant.space_like(space)));
            any = true;
        }
    }
    return any;
}

// The oldest first, as their work is the likeliest to have ended.
Result<bool> StreamPool::borrow_pending(Tenant& tenant, const Request& request) {
    TenantSpace& own = tenant.space_for(request.size);
    bool any = false;
    for (Lendable& pending : lendable_) {
        if (pending.block.size < std::min(request.room(), Tenant::kLargestSmall)) {
            continue;
        }
        TenantSpace& space = *place_of(pending.block.base).space;
        Tenant& home = *space.tenant;
        if (&tenant.space_like(space) != &own || home.heap != tenant.heap ||
            (&home != &tenant && !may_lend(home, tenant))) {
            continue;
        }
        // The block's last user need not have waited for what came before it in its own stream.
        if (&home != &tenant && (home.cache_unfenced || !home.hold_up(request.caller.handle))) {
            continue;
        }
        UMF_TRY(pending.streams.hold_up(request.caller.handle));
        tenant.ranges_unfenced = any = true;
        lendable_.remove(pending);
        UMF_TRY(ranges_.move(space, std::exchange(pending.block, {}), own));
        if (own.find_free(request.room()) != nullptr) {
            break;
        }
    }
    return any;
}

// Nothing tells of a stream's end, so its record goes when it has no memory.
bool StreamPool::sweep(Tenant& tenant) {
    if (tenant.total_bytes() != 0 || tenant.users != 0) {
        return false;
    }
    if (tenant.kind == Kind::Stream && tenant.heap == &common_) {
        streams_.remove(tenant);
    }
    recent_ = nullptr;
    tenant.heap->tenants.remove(tenant);
    delete &tenant;
    return true;
}

} // namespace umf::cuda
