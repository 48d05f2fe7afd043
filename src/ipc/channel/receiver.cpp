#include "ipc/channel/receiver.hpp"

namespace umf::ipc::channel {

Result<End*> Receiver::open(const char* name, const umfx_channel_options_t& options) {
    auto made = make<Receiver>(
        Opener{Pool::from(options.opener), (options.flags & UMFX_CHANNEL_READ_ONLY) != 0},
        (options.flags & UMFX_CHANNEL_OUTLAST_SENDERS) != 0);
    UMF_TRY(made);
    return End::open(std::move(*made), name);
}

umf_result_t Receiver::read(const Note& note) {
    Owned<Inlet>* known = std::find_if(inlets_.begin(), inlets_.end(),
                                       [&](auto& inlet) { return inlet->id == note.header.from; });
    if (known != inlets_.end()) {
        return (*known)->read(note);
    }
    if (note.header.kind != NoteHeader::Kind::Lane) {
        return kOk;
    }
    auto made = Inlet::create(*this, note);
    UMF_TRY(made);
    return inlets_.push_back(std::move(*made));
}

umf_result_t Receiver::read_mail() {
    const uint32_t mail = own_seat().mail;
    const size_t before = inlets_.size();
    UMF_TRY(read_notes(mailbox_, [&](const Note& note) UMF_UNCHECKED_LOCKS {
        if (const umf_result_t result = read(note); result != kOk && failure_ == kOk) {
            failure_ = result;
            report_cleanup(failure_text_.assign(std::string_view(last_error_text())));
        }
    }));
    seen_mail_ = mail;
    if (inlets_.size() != before) {
        look_at_peers();
    }
    return kOk;
}

umf_result_t Receiver::try_receive(umfx_message_t& message, Stream* stream) {
    // In this order, so that all that a sender left has been seen before it counts as gone.
    follow_peers();
    const bool deserted = has_had_senders_ && open_peers_ == 0;
    UMF_TRY(follow_mail());
    if (failure_ != kOk) [[unlikely]] {
        return fail(std::exchange(failure_, kOk), "%.*s", static_cast<int>(failure_text_.size()),
                    failure_text_.data());
    }
    umf_result_t otherwise = deserted && !outlasts_senders_ ? UMFX_RESULT_NO_SENDERS : kNotYet;
    for (size_t step = 0; step < inlets_.size(); ++step) {
        next_inlet_ = next_inlet_ + 1 < inlets_.size() ? next_inlet_ + 1 : 0;
        Inlet& inlet = *inlets_[next_inlet_];
        auto outcome = inlet.receive(message, opener_, stream,
                                     [&]() UMF_UNCHECKED_LOCKS { return follow_mail(); });
        if (!outcome || *outcome == Inlet::Outcome::Received) {
            ring(inlet.seat, inlet.id);
            counts_.messages += outcome ? 1 : 0;
            return outcome.code();
        }
        otherwise = *outcome == Inlet::Outcome::NotReady ? kSoon : otherwise;
    }
    return otherwise == UMFX_RESULT_NO_SENDERS
               ? refuse(otherwise, "all senders have closed or died")
               : otherwise;
}

umf_result_t Receiver::receive(umfx_message_t& message, Stream* stream, int64_t timeout_ms) {
    return persist(timeout_ms, [&]() UMF_UNCHECKED_LOCKS { return try_receive(message, stream); });
}

umf_result_t Receiver::set_opener(Pool& pool) {
    const Lock lock(mutex_);
    if (opener_.pool != nullptr && opener_.pool != &pool) {
        return fail(kInvalidArgument, "the receiver has an opener already");
    }
    opener_.pool = &pool;
    return kOk;
}

void Receiver::peers_changed() {
    for (const Owned<Inlet>& inlet : inlets_) {
        const Peer* peer = find_peer(inlet->id);
        inlet->sender_gone = peer == nullptr;
        inlet->sender_closed = peer == nullptr || peer->closed;
    }
    has_had_senders_ |= open_peers_ != 0 || !inlets_.empty() || senders_seen_ != senders_before_;
    if (std::exchange(has_senders_, open_peers_ != 0) && !has_senders_) {
        ring(seat_, id_);
    }
}

bool Receiver::tidy() {
    // A sender's last notes may follow the look that found it closed.
    const bool mail_is_read = follow_mail() == kOk;
    for (size_t index = inlets_.size(); index-- != 0;) {
        Inlet& inlet = *inlets_[index];
        const bool is_over =
            (closed_ || (mail_is_read && inlet.sender_closed && inlet.waiting() == 0)) &&
            inlet.is_idle();
        counts_.lost += inlet.take_lost();
        if (is_over) {
            inlets_.erase(&inlets_[index]);
        }
    }
    return !inlets_.empty();
}

void Receiver::count(umfx_channel_stats_t& stats) {
    for (const Owned<Inlet>& inlet : inlets_) {
        stats.waiting += inlet->waiting();
        stats.blocks += inlet->blocks();
    }
}

} // namespace umf::ipc::channel
