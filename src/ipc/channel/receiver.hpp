#pragma once

#include "ipc/channel/inlet.hpp"

namespace umf::ipc::channel {

class Receiver final : public End {
public:
    static constexpr Role kRole = Role::Receiver;

    static Result<End*> open(const char* name, const umfx_channel_options_t& options);
    Receiver(Opener opener, bool outlasts_senders)
        : End(kRole), opener_(opener), outlasts_senders_(outlasts_senders) {}

    umf_result_t receive(umfx_message_t& message, Stream* stream, int64_t timeout_ms);
    umf_result_t set_opener(Pool& pool);

private:
    umf_result_t try_receive(umfx_message_t& message, Stream* stream) UMF_REQUIRES(mutex_);
    UMF_INLINE umf_result_t follow_mail() UMF_REQUIRES(mutex_) {
        return own_seat().mail.load() == seen_mail_ ? kOk : read_mail();
    }
    umf_result_t read_mail() UMF_REQUIRES(mutex_);
    umf_result_t read(const Note& note) UMF_REQUIRES(mutex_);

    umf_result_t prepare(os::MailAddress& address) override {
        return mailbox_.open(id_).store(&address);
    }
    void peers_changed() override UMF_REQUIRES(mutex_);
    bool tidy() override UMF_REQUIRES(mutex_);
    void count(umfx_channel_stats_t& stats) override UMF_REQUIRES(mutex_);

    Opener opener_ UMF_GUARDED_BY(mutex_);
    const bool outlasts_senders_;
    os::Mailbox mailbox_;
    uint32_t seen_mail_ UMF_GUARDED_BY(mutex_) = 0;
    // Of a note, for the next caller.
    umf_result_t failure_ UMF_GUARDED_BY(mutex_) = kOk;
    Vector<char> failure_text_ UMF_GUARDED_BY(mutex_);
    Vector<Owned<Inlet>> inlets_ UMF_GUARDED_BY(mutex_);
    size_t next_inlet_ UMF_GUARDED_BY(mutex_) = 0;
    bool has_had_senders_ UMF_GUARDED_BY(mutex_) = false;
    bool has_senders_ UMF_GUARDED_BY(mutex_) = false;
};

} // namespace umf::ipc::channel
