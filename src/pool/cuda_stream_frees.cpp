// The frees of a stream-ordered pool that are not simply on the block's own stream.
#include "pool/cuda_stream_pool.hpp"

namespace umf::cuda {

using heap::Access;
using heap::BlockStatus;
using heap::Piece;
using heap::Space;
using State = Caller::State;

// With no block it only sees a fence to its end.
class StreamPool::PendingFree final : public Deferred, public Lendable {
public:
    // What may still use the block once the fences have ended.
    enum class Users { None, OwnStream, Unknown };

    explicit PendingFree(StreamPool& pool) : pool_(pool) {}

    // The queue drops its fence when that ends, while a borrower may still need the events.
    umf_result_t wait_for_streams() { return make<View>(streams).store(&work); }

    umf_result_t release() override {
        const WholeLock lock(pool_);
        pool_.withdrawn_.live_blocks -= is_block ? 1 : 0;
        pool_.withdrawn_.live_bytes -= size;
        pool_.note_use();
        if (block.size == 0) {
            return kOk;
        }
        if (listed) {
            pool_.lendable_.remove(*this);
        }
        const Place place = pool_.place_of(block.base);
        if (users == Users::None) {
            place.space->give_back(*place.piece);
            return kOk;
        }
        UMF_TRY(pool_.return_unfenced(block, users == Users::OwnStream));
        if (in_own_streams_call && !place.tenant().is_legacy()) {
            report_cleanup(place.tenant().fence());
        }
        return kOk;
    }

    Users users = Users::None;
    bool listed = false;
    bool in_own_streams_call = false;

private:
    struct View final : Fence {
        explicit View(Fence& viewed) : fence(viewed) {}
        FenceStatus query() override { return fence.query(); }
        FenceStatus wait() override { return fence.wait(); }
        Fence& fence;
    };

    StreamPool& pool_;
};

// The streams that may use a block, as its free finds them.
struct StreamPool::LastUsers {
    // `own` is NULL if the block's tenant is no stream.
    umf_result_t examine(CUcontext context, CUstream own, uint64_t own_id) {
        for (CUstream& stream : streams) {
            Caller caller(context);
            UMF_TRY(caller.look_at(stream));
            stream = caller.handle;
            const bool ready = caller.state == State::Ready;
            UMF_TRY(ready ? caller.identify() : kOk);
            only_own &=
                stream == own && (ready ? caller.id == own_id : own != CU_STREAM_PER_THREAD);
            take_events &= ready && takes_work(stream);
            if (caller.state == State::Capturing && !capturing) {
                UMF_TRY(capturing.emplace(context).look_at(stream));
            }
        }
        return kOk;
    }

    bool are_one() const {
        return std::all_of(streams.begin(), streams.end(),
                           [this](CUstream stream) { return stream == streams[0]; });
    }

    Vector<CUstream> streams;
    bool only_own = true;
    bool take_events = true;
    std::optional<Caller> capturing;
};

Result<StreamPool::Extras*> StreamPool::provide_extras(Piece& piece) {
    if (Extras* found = extras_.find(piece.range.base)) {
        return found;
    }
    auto made = make<Extras>();
    UMF_TRY(made);
    (*made)->key = piece.range.base;
    extras_.insert(**made);
    all_extras_.push_back(**made);
    Space::set_status(piece, BlockStatus::Exported);
    return made->release();
}

umf_result_t StreamPool::record_stream(const void* pointer, CUstream stream) {
    const WholeLock lock(*this);
    auto place = find_live(pointer, Access::Inspect);
    UMF_TRY(place);
    auto extras = provide_extras(*place->piece);
    UMF_TRY(extras);
    Vector<CUstream>& streams = (*extras)->streams;
    const bool known = std::find(streams.begin(), streams.end(), stream) != streams.end();
    return known ? kOk : streams.push_back(stream);
}

umf_result_t StreamPool::withdraw_into(PendingFree& pending, void* pointer) {
    Owned<Extras> extras;
    const WholeLock lock(*this);
    auto place = find_live(pointer, Access::Withdraw);
    UMF_TRY(place);
    Piece& piece = *place->piece;
    const BlockStatus status = Space::status_of(piece);
    Space::set_status(piece, BlockStatus::Withdrawn);
    if (Exports* exports = regions().exports; exports && status == BlockStatus::Exported) {
        umf_result_t ended = kOk;
        {
            const Unlock unlocked(mutex_);
            ended = exports->end_block(address_of(pointer)).store(&pending.holders);
        }
        if (ended != kOk) {
            Space::set_status(piece, status);
            return ended;
        }
    }
    if (extras.reset(extras_.find(address_of(pointer))); extras) {
        extras_.remove(*extras);
        all_extras_.remove(*extras);
        if (extras->holders) {
            pending.holders = std::move(extras->holders);
        }
    }
    pending.block = piece.range;
    pending.size = piece.range.size;
    pending.is_block = true;
    tally_.subtract(pending.size);
    note_use();
    ++withdrawn_.live_blocks;
    withdrawn_.live_bytes += pending.size;
    return kOk;
}

Result<Owned<Deferred>> StreamPool::withdraw(void* pointer) {
    auto made = make<PendingFree>(*this);
    UMF_TRY(made);
    UMF_TRY(pointer != nullptr ? withdraw_into(**made, pointer) : kOk);
    return Owned<Deferred>(std::move(*made));
}

umf_result_t StreamPool::deallocate(void* pointer) {
    return free_after({}, pointer);
}

// For a withdrawn block whose work no event can follow. Its own stream may reuse it; others may
// after that stream's next event, or after a wait for the device.
umf_result_t StreamPool::return_unfenced(Range block, bool freed_at_home) {
    const Place place = place_of(block.base);
    if (freed_at_home || place.tenant().kind == Tenant::Kind::Captured) {
        place.tenant().give_back_unfenced(*place.space, *place.piece);
        return kOk;
    }
    auto keeper = add_tenant(Tenant::Kind::Retired, *place.tenant().heap);
    UMF_TRY(keeper);
    (*keeper)->ranges_unfenced = true;
    return ranges_.move(*place.space, block, (*keeper)->space_like(*place.space));
}

umf_result_t StreamPool::find_last_users(void* block, LastUsers& users) {
    CUstream own = nullptr;
    uint64_t own_id = 0;
    {
        const WholeLock lock(*this);
        auto place = find_live(block, Access::Withdraw);
        UMF_TRY(place);
        if (place->tenant().kind == Tenant::Kind::Stream) {
            own = place->tenant().handle;
            own_id = place->tenant().key;
        }
        if (const Extras* extras = extras_.find(address_of(block))) {
            for (CUstream stream : extras->streams) {
                UMF_TRY(users.streams.push_back(stream));
            }
        }
    }
    return users.examine(context_, own, own_id);
}

// A block from outside waits for the graph's end, since the graph may use it. One from a graph's
// heap serves the freeing stream at once, where that is in order, and otherwise later captures.
// The caller becomes a user of the tenant that is to have it.
Result<Tenant*> StreamPool::prepare_captured_free(void* block, const LastUsers& users,
                                                  PendingFree& pending) {
    const Caller& caller = *users.capturing;
    const WholeLock lock(*this);
    auto capture = capture_of(caller);
    UMF_TRY(capture);
    UMF_TRY(make<GraphFence>(&(*capture)->graph).store(&pending.work));
    auto place = find_live(block, Access::Withdraw);
    UMF_TRY(place);
    const Tenant& home = place->tenant();
    if (home.kind != Tenant::Kind::Captured) {
        return nullptr;
    }
    UMF_TRY(use_heap(**capture, *home.heap));
    const bool in_order =
        users.are_one() && (home.key != caller.id || home.branch == caller.branch());
    home.heap->has_outside_work |= home.key != caller.id;
    Tenant* heir = nullptr;
    UMF_TRY(tenant_for(caller, *home.heap, in_order ? caller.branch() : nullptr).store(&heir));
    ++heir->users;
    return heir;
}

umf_result_t StreamPool::free_after(std::span<const CUstream> streams, void* block) {
    using Users = PendingFree::Users;
    if (block == nullptr) {
        return kOk;
    }
    ProviderScope scope;
    UMF_TRY(scope.enter(context_));
    auto made = make<PendingFree>(*this);
    UMF_TRY(made);
    PendingFree& pending = **made;
    LastUsers users;
    UMF_TRY(users.streams.assign(streams));
    UMF_TRY(find_last_users(block, users));
    if (!users.only_own && users.take_events) {
        for (CUstream stream : users.streams) {
            UMF_TRY(pending.streams.add(stream));
        }
        UMF_TRY(pending.wait_for_streams());
    } else if (!users.streams.empty()) {
        pending.users = users.only_own ? Users::OwnStream : Users::Unknown;
    }
    Tenant* heir = nullptr;
    UMF_TRY(users.capturing ? prepare_captured_free(block, users, pending).store(&heir) : kOk);
    const umf_result_t withdrawn = withdraw_into(pending, block);
    if (heir != nullptr) {
        const WholeLock lock(*this);
        --heir->users;
        if (withdrawn == kOk && !pending.holders) {
            const Range range = std::exchange(pending.block, {});
            TenantSpace& from = *place_of(range.base).space;
            report_cleanup(ranges_.move(from, range, heir->space_like(from)));
            pending.work.reset();
        }
    }
    UMF_TRY(withdrawn);

    if (!pending.holders && pending.work && pending.users == Users::None) {
        const WholeLock lock(*this);
        pending.listed = true;
        lendable_.push_back(pending);
    }
    if (!pending.holders && !pending.work) {
        pending.in_own_streams_call = pending.users == Users::OwnStream && users.take_events;
        report_cleanup(pending.release());
        return kOk;
    }
    deferred().glance();
    deferred().add(std::move(*made));
    return kOk;
}

} // namespace umf::cuda
