#include "ipc/channel/end.hpp"

#include "utils/os/background_thread.hpp"
#include "utils/os/handle_service.hpp"

namespace umf::ipc::channel {

struct End::All {
    static constinit inline Mutex mutex;
    static constinit inline List<End, &End::in_all_> list UMF_GUARDED_BY(mutex);
    static constinit inline ForkHandler fork_handler{
        .in_child = []() UMF_UNCHECKED_LOCKS { list = {}; }};
};

umf_result_t End::fail_inherited() {
    return fail(kNotSupported, "this end of the channel is the parent process's; open another "
                               "after fork");
}

Result<End*> End::open(Owned<End> end, const char* name) {
    on_fork(All::fork_handler);
    UMF_TRY(end->take_seat(name));
    {
        const Lock lock(All::mutex);
        All::list.push_back(*end);
    }
    if (const umf_result_t added = add_chore(*end); added != kOk) {
        end.release()->close();
        return added;
    }
    return end.release();
}

umf_result_t End::take_seat(const char* name) {
    UMF_TRY(check_shared_name(name).store(&name_));
    Deadline deadline(os::kPeerTimeoutMs);
    UMF_TRY(board_.join({.kind = Board::Kind::Channel,
                         .name = name_.view(),
                         .size = round_up(sizeof(ChannelBoard), os::page_size())},
                        deadline));
    UMF_TRY(os::random_word().store(&id_));
    id_ |= 1;
    UMF_TRY(bell_.open(id_));
    os::MailAddress mailbox;
    UMF_TRY(prepare(mailbox));
    senders_before_ = board().senders_ever;
    UMF_TRY(board_.take_seat(presence_, 0, kSeats).store(&seat_));
    if (seat_ == kSeats) {
        return fail(kOutOfResources, "a channel has %u ends at most", kSeats);
    }
    Seat& seat = own_seat();
    seat.id = 0;
    seat.role = role_;
    seat.mailbox = mailbox;
    seat.closed = 0;
    seat.mail = 0;
    seat.bell = 0;
    for (uint32_t used = board().seats_used; used <= seat_;) {
        board().seats_used.compare_exchange_weak(used, seat_ + 1);
    }
    seat.id = id_;
    board().senders_ever += role_ == Role::Sender ? 1 : 0;
    const Lock lock(mutex_);
    announce_change();
    return kOk;
}

void End::announce_change() {
    ++board().changes;
    look_at_peers();
    for (const Peer& peer : peers_) {
        ring(peer.seat, peer.id);
    }
}

void End::look_at_peers() {
    look_due_ = false;
    seen_changes_ = board().changes;
    senders_seen_ = board().senders_ever;
    const uint32_t used = std::min(board().seats_used.load(), kSeats);
    if (peers_.reserve(used) != kOk) {
        look_due_ = true;
        return;
    }
    peers_.clear();
    open_peers_ = open_fellows_ = 0;
    for (uint32_t index = 0; index < used; ++index) {
        const Seat& seat = board().seats[index];
        const Peer peer{index, seat.id, seat.closed != 0, seat.mailbox};
        const Role role = seat.role;
        if (peer.id == 0 || !is_alive(index, peer.id)) {
            continue;
        }
        (role == role_ ? open_fellows_ : open_peers_) += peer.closed ? 0 : 1;
        report_cleanup(role != role_ ? peers_.push_back(peer) : kOk);
    }
    peers_changed();
}

const Peer* End::find_peer(uint64_t id) const {
    const Peer* peer = std::find_if(peers_.begin(), peers_.end(),
                                    [&](const Peer& known) { return known.id == id; });
    return peer != peers_.end() ? peer : nullptr;
}

umf_result_t End::wait(Deadline deadline, FunctionRef<umf_result_t()> attempt) {
    // For about as long as sleeping and waking would take, so that a steady flow needs neither.
    constexpr int kSpins = 256;
    constexpr unsigned kShortestPauseUs = 20;
    constexpr unsigned kLongestPauseUs = 1000;
    umf_result_t result = kNotYet;
    const auto must_wait = [&] { return (result = attempt()) == kNotYet || result == kSoon; };
    os::Bell::Word& word = own_seat().bell;
    for (int spin = deadline.passed() ? kSpins : 0; spin < kSpins; ++spin) {
        { const Unlock unlocked(mutex_); }
        if (!must_wait()) {
            return result;
        }
    }
    unsigned pause_us = kShortestPauseUs;
    while (const unsigned left_ms = deadline.left_ms(os::BackgroundThread::kTickMs)) {
        const uint32_t armed = word |= os::Bell::kSleeper;
        if (!must_wait()) {
            return result;
        }
        {
            const Unlock unlocked(mutex_);
            bell_.sleep(word, armed, result == kSoon ? pause_us : left_ms * 1000);
        }
        pause_us = std::min(2 * pause_us, kLongestPauseUs);
        if (!must_wait()) {
            return result;
        }
    }
    if (polled_) {
        bell_.clear();
        word |= os::Bell::kPoller;
        if (!must_wait()) {
            ring(seat_, id_);
            return result;
        }
        if (result == kSoon) {
            ring_soon_ = true;
            hurry_chores();
        }
    }
    return refuse(kTimedOut, role_ == Role::Receiver ? "no message came in time"
                             : open_peers_ == 0      ? "the channel has no receiver"
                                                     : "no receiver has room");
}

os::Handle::Native End::wait_handle() {
    const Lock lock(mutex_);
    if (!std::exchange(polled_, true)) {
        own_seat().bell |= os::Bell::kPoller;
        ring(seat_, id_);
    }
    return bell_.handle().get().native();
}

umfx_channel_stats_t End::statistics() {
    const Lock lock(mutex_);
    look_at_peers();
    tidy();
    umfx_channel_stats_t stats = counts_;
    stats.senders = role_ == Role::Sender ? open_fellows_ : open_peers_;
    stats.receivers = role_ == Role::Sender ? open_peers_ : open_fellows_;
    count(stats);
    return stats;
}

void End::for_each(FunctionRef<void(End&)> visit) {
    const Lock lock(All::mutex);
    for (End& end : All::list) {
        visit(end);
    }
}

bool End::tend() {
    constexpr uint64_t kLookEveryMs = 100;
    if (const uint64_t now = os::monotonic_milliseconds(); now - looked_at_ms_ >= kLookEveryMs) {
        looked_at_ms_ = now;
        look_due_ = true;
    }
    if (ring_soon_.exchange(false)) {
        ring(seat_, id_);
    }
    // A thread that is using the end looks for itself.
    if (mutex_.is_held()) {
        return true;
    }
    const Lock lock(mutex_);
    follow_peers();
    return tidy() || !abandoned_;
}

void End::close() {
    // A child shares the parent's rings, and must leave them alone.
    if (made_in_.inherited()) {
        return;
    }
    {
        const Lock lock(All::mutex);
        All::list.remove(*this);
    }
    stop();
    bool stays = false;
    {
        const Lock lock(mutex_);
        closed_ = true;
        own_seat().closed = 1;
        announce_change();
        stays = tidy();
    }
    if (stays) {
        abandoned_ = true;
        hurry_chores();
    } else {
        remove_chore(*this);
        finish();
    }
    LaneMemory::end_retired();
}

void End::finish() {
    {
        const Lock lock(mutex_);
        own_seat().id = 0;
        announce_change();
    }
    delete this;
}

} // namespace umf::ipc::channel
