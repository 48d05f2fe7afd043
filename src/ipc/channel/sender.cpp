#include "ipc/channel/sender.hpp"

#include "ipc/allocation.hpp"
#include "ipc/exporter.hpp"
#include "ipc/importer.hpp"

namespace umf::ipc::channel {
namespace {

using Place = ReusedBlock::Place;

void destroy(ReusedBlock* block) {
    const Owned<ReusedBlock> owned(block);
    const Lock lock(exports_mutex);
    block->end();
    ++returned_loans;
}

} // namespace

Sender::Unwanted::~Unwanted() {
    while (ReusedBlock* block = pop_front()) {
        if (block->owner_has_it && block->place != Place::WithCaller) {
            report_cleanup(block->pool->free(pointer_to(block->key)));
        }
        destroy(block);
    }
}

Result<End*> Sender::open(const char* name, const umfx_channel_options_t& options) {
    constexpr uint32_t kDefaultDepth = 64;
    if (options.depth > kLargestDepth) {
        return fail(kInvalidArgument, "a channel's depth is %u at most", kLargestDepth);
    }
    const bool latest = (options.flags & UMFX_CHANNEL_LATEST) != 0;
    const uint32_t depth = options.depth != 0 ? options.depth : latest ? 1 : kDefaultDepth;
    auto made = make<Sender>(depth, (options.flags & UMFX_CHANNEL_TO_ALL) != 0, latest);
    UMF_TRY(made);
    return End::open(std::move(*made), name);
}

// These were freed at the close, and have come back since.
Sender::~Sender() {
    while (ReusedBlock* block = list_of(Place::Spare).pop_front()) {
        destroy(block);
    }
}

void Sender::move(ReusedBlock& block, Place place) {
    list_of(block.place).remove(block);
    if (block.place == Place::WithCaller) {
        with_caller_.remove(block);
    }
    block.place = place;
    list_of(place).push_front(block);
    if (place == Place::WithCaller) {
        with_caller_.insert(block);
    }
}

void Sender::discard(ReusedBlock& block, Blocks& unwanted) {
    list_of(block.place).remove(block);
    if (block.place == Place::WithCaller) {
        with_caller_.remove(block);
    }
    unwanted.push_back(block);
}

void Sender::collect(bool all) {
    for (const Owned<Outlet>& outlet : outlets_) {
        outlet->collect(all,
                        [&](ReusedBlock& block) UMF_UNCHECKED_LOCKS { move(block, Place::Spare); });
    }
}

void* Sender::take_spare(Pool& pool, size_t size, bool thorough) {
    // A few sizes may take turns; beyond them, the least recently used block goes.
    constexpr int kMostMisfits = 8;
    Unwanted unwanted;
    const Lock lock(mutex_);
    if (thorough) {
        follow_peers();
    }
    Blocks& spares = list_of(Place::Spare);
    if (thorough || spares.empty() || spares.first()->size != size) {
        collect(thorough);
    }
    int misfits = 0;
    for (ReusedBlock& block : spares) {
        if (!block.reusable()) {
            discard(block, unwanted);
        } else if (block.pool == &pool && block.size == size) {
            move(block, Place::WithCaller);
            return pointer_to(block.key);
        } else if (++misfits == kMostMisfits) {
            discard(*spares.last(), unwanted);
            break;
        }
    }
    return nullptr;
}

Result<void*> Sender::allocate(Pool& pool, size_t size, int64_t timeout_ms) {
    if (void* spare = take_spare(pool, size, false)) [[likely]] {
        return spare;
    }
    auto made = make<ReusedBlock>();
    UMF_TRY(made);
    ReusedBlock& block = **made;
    Deadline deadline(timeout_ms);
    void* spare = nullptr;
    auto pointer = allocate_patiently(pool, size, 0, deadline, [&] {
        spare = take_spare(pool, size, true);
        if (spare == nullptr) {
            free_spare_blocks(pool, this, size);
        }
        return spare;
    });
    if (!pointer || spare != nullptr) {
        return pointer;
    }
    block.read_at = os::WatchedHandle::changes();
    Pool* owner = Pool::from(find_pool(*pointer));
    const umf_result_t result =
        owner != nullptr
            ? lend_block(*owner, *pointer, &block).store(&block.source)
            : fail(kInvalidArgument, "the pool has no tracking, so its blocks can't be shared");
    // The library doesn't see the frees of a client's pool.
    if (result != kOk || !owner->block_keeper().knows_blocks()) {
        destroy(made->release());
        report_cleanup(result != kOk ? pool.free(*pointer) : kOk);
        return result != kOk ? Result<void*>(result) : pointer;
    }
    block.pool = &pool;
    block.size = size;
    block.key = address_of(*pointer);
    Unwanted unwanted;
    const Lock lock(mutex_);
    if (ReusedBlock* freed = with_caller_.find(block.key)) {
        discard(*freed, unwanted);
    }
    with_caller_.insert(block);
    list_of(Place::WithCaller).push_front(*made->release());
    return pointer;
}

void Sender::free_spare_blocks(Pool& pool, const Sender* waiting, size_t size) {
    Unwanted unwanted;
    for_each([&](End& end) {
        if (end.role() == kRole) {
            auto& sender = static_cast<Sender&>(end);
            const Lock lock(sender.mutex_);
            sender.collect(true);
            for (ReusedBlock& block : sender.list_of(Place::Spare)) {
                if (block.pool == &pool && (&sender != waiting || block.size != size)) {
                    sender.discard(block, unwanted);
                }
            }
        }
    });
}

ReusedBlock* Sender::find_reused(const Outgoing& message) {
    ReusedBlock* block = message.give ? with_caller_.find(address_of(message.block)) : nullptr;
    if (block == nullptr || !block->owner_has_it) {
        return nullptr;
    }
    if (const uint64_t changes = os::WatchedHandle::changes(); block->read_at != changes)
        [[unlikely]] {
        block->read_at = changes;
        block->source = source_of_loan(*block, *block->source.owner, message.block);
    }
    return block;
}

umf_result_t Sender::choose_outlets(bool same_receiver) {
    const uint64_t wanted = same_receiver && !to_all_ ? last_receiver_ : 0;
    bool may_drop = latest_ || wanted != 0;
    chosen_.clear();
    uint32_t fewest = UINT32_MAX;
    const size_t count = outlets_.size();
    for (size_t step = 0, index = next_outlet_; step < count; ++step, ++index) {
        index = index < count ? index : 0;
        Outlet& outlet = *outlets_[index];
        if (outlet.state() != Outlet::State::Open ||
            (wanted != 0 && outlet.receiver().id != wanted)) {
            continue;
        }
        may_drop = latest_;
        const uint32_t waiting = outlet.waiting(!to_all_ && open_peers_ > 1);
        if (outlet.damaged()) [[unlikely]] {
            counts_.lost += outlet.end(Outlet::State::Closed);
            return fail(kInvalidArgument, "a receiver has written over its ring, and is left out");
        }
        const bool has_room = latest_ || waiting < depth_;
        if (to_all_ && !has_room) {
            return kNotYet;
        }
        if (has_room && (to_all_ || waiting < fewest)) {
            UMF_TRY(chosen_.resize(to_all_ ? chosen_.size() + 1 : 1));
            chosen_.back() = &outlet;
            fewest = waiting;
        }
    }
    return chosen_.empty() && !may_drop ? kNotYet : kOk;
}

umf_result_t Sender::try_send(const Outgoing& message, Source& source, bool& was_reused) {
    follow_peers();
    if (incomplete_) [[unlikely]] {
        peers_changed();
        UMF_TRY(incomplete_ ? kOutOfMemory : kOk);
    }
    ReusedBlock* reused = find_reused(message);
    const umf_result_t room = choose_outlets(message.same_receiver);
    if (message.block != nullptr && reused == nullptr) {
        collect(false);
        // A bad block is refused before any wait.
        if (const void* pointer = message.block;
            (room != kOk || chosen_.empty()) && source.blob.data() == nullptr) {
            UMF_TRY(find_source(pointer, nullptr).store(&source));
            UMF_TRY(check_size(source, message.size));
        }
    }
    UMF_TRY(room);
    for (Outlet* outlet : chosen_) {
        if (auto prepared = outlet->prepare(message, reused, source); !prepared || !*prepared)
            [[unlikely]] {
            for (Outlet* other : chosen_) {
                other->cancel();
            }
            ++next_outlet_;
            look_at_peers();
            collect(true);
            return prepared ? kSoon : prepared.code();
        }
    }
    for (Outlet* outlet : chosen_) {
        counts_.dropped += outlet->commit(message) ? 1 : 0;
        last_receiver_ = outlet->receiver().id;
        ring(outlet->receiver().seat, last_receiver_);
    }
    next_outlet_ = next_outlet_ + 1 < outlets_.size() ? next_outlet_ + 1 : 0;
    (latest_ ? counts_.dropped : counts_.lost) += chosen_.empty() ? 1 : 0;
    ++counts_.messages;
    was_reused = reused != nullptr;
    if (was_reused) {
        move(*reused, chosen_.empty() ? Place::Spare : Place::Sent);
    }
    return kOk;
}

umf_result_t Sender::send(const Outgoing& message, int64_t timeout_ms) {
    if (message.header.size() > UMFX_CHANNEL_MAX_HEADER) {
        return fail(kInvalidArgument, "a header has %d bytes at most, not %zu; put them in a block",
                    UMFX_CHANNEL_MAX_HEADER, message.header.size());
    }
    if ((message.header.data() == nullptr && !message.header.empty()) ||
        (message.block == nullptr && message.size != 0)) {
        return fail_null();
    }
    Source source;
    bool was_reused = false;
    UMF_TRY(persist(timeout_ms,
                    [&]() UMF_UNCHECKED_LOCKS { return try_send(message, source, was_reused); }));
    if (message.give && message.block != nullptr && !was_reused) {
        if (message.stream != nullptr && source.owner == nullptr) {
            wait_before_unmapping(message.block, message.stream->wait_for_context());
        }
        report_cleanup(source.owner != nullptr
                           ? source.owner->free(const_cast<void*>(message.block))
                           : close_block(message.block));
    }
    return kOk;
}

void Sender::peers_changed() {
    bool changed = false;
    for (const Owned<Outlet>& outlet : outlets_) {
        const Peer* peer = find_peer(outlet->receiver().id);
        const auto state = peer == nullptr ? Outlet::State::Gone
                           : peer->closed  ? Outlet::State::Closed
                                           : Outlet::State::Open;
        if (state > outlet->state()) {
            counts_.lost += outlet->end(state);
            changed = true;
        }
    }
    incomplete_ = false;
    for (const Peer& peer : peers_) {
        if (!peer.closed && !closed_ &&
            std::none_of(outlets_.begin(), outlets_.end(),
                         [&](auto& outlet) { return outlet->receiver().id == peer.id; })) {
            auto made = make<Outlet>(peer, board().seats[peer.seat],
                                     NoteHeader{.index = seat_, .from = id_}, depth_, latest_);
            incomplete_ |= !made || outlets_.push_back(std::move(*made)) != kOk;
        }
    }
    if (changed) {
        collect(true);
        ring(seat_, id_);
    }
}

bool Sender::tidy() {
    collect(true);
    const uint64_t now = os::monotonic_milliseconds();
    bool any_out = false;
    for (size_t index = outlets_.size(); index-- != 0;) {
        Outlet& outlet = *outlets_[index];
        any_out |= outlet.blocks_out() != 0;
        if (outlet.state() == Outlet::State::Gone && outlet.blocks_out() == 0) {
            outlets_.erase(&outlets_[index]);
        } else {
            outlet.forget_unused_windows(now);
        }
    }
    // This thread frees nothing, since the program may be destroying the pool.
    Unwanted unwanted;
    for (ReusedBlock& block : list_of(Place::WithCaller)) {
        if (!block.owner_has_it) {
            discard(block, unwanted);
        }
    }
    return any_out;
}

void Sender::stop() {
    Unwanted unwanted;
    const Lock lock(mutex_);
    collect(true);
    for (const Place place : {Place::WithCaller, Place::Spare}) {
        for (ReusedBlock& block : list_of(place)) {
            discard(block, unwanted);
        }
    }
    // Their loans keep them until they are back.
    for (ReusedBlock& block : list_of(Place::Sent)) {
        report_cleanup(block.owner_has_it ? block.pool->free(pointer_to(block.key)) : kOk);
    }
}

void Sender::count(umfx_channel_stats_t& stats) {
    for (const Owned<Outlet>& outlet : outlets_) {
        stats.waiting += outlet->waiting(true);
        stats.blocks += outlet->blocks_out();
    }
}

} // namespace umf::ipc::channel
