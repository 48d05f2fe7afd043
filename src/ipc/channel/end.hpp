#pragma once

#include "ipc/board.hpp"
#include "ipc/channel/layout.hpp"
#include "ipc/channel/stream.hpp"
#include "ipc/chores.hpp"

struct umfx_channel_t {};

namespace umf::ipc::channel {

// An end of the other role.
struct Peer {
    uint32_t seat = 0;
    uint64_t id = 0;
    bool closed = false;
    os::MailAddress mailbox;
};

// What senders and receivers have in common: a seat, a view of their peers, and waiting.
class End : public umfx_channel_t, public Chore, public metadata::Object {
public:
    virtual ~End() = default;

    // Takes over the end, which has just been made.
    static Result<End*> open(Owned<End> end, const char* name);
    // The end is deleted once its blocks are back.
    void close();

    Role role() const { return role_; }
    umf_result_t check_usable() const { return made_in_.inherited() ? fail_inherited() : kOk; }
    os::Handle::Native wait_handle();
    umfx_channel_stats_t statistics();

    // Of the ends that are open. The visitor runs under a lock, and must not call into the library.
    static void for_each(FunctionRef<void(End&)> visit);
    std::string_view name() const { return name_.view(); }

    // Thread-safe. Errs towards true.
    bool is_alive(uint32_t seat, uint64_t id) const {
        return board().seats[seat].id == id && board_.is_taken(seat);
    }

protected:
    // What an attempt gives where it would have to wait. The second is for what rings no bell.
    static constexpr auto kNotYet = static_cast<umf_result_t>(0x2001);
    static constexpr auto kSoon = static_cast<umf_result_t>(0x2002);

    explicit End(Role role) : role_(role) {}

    ChannelBoard& board() const { return board_.as<ChannelBoard>(); }
    Seat& own_seat() const { return board().seats[seat_]; }
    UMF_INLINE void ring(uint32_t seat, uint64_t id) const {
        bell_.ring(board().seats[seat].bell, id);
    }

    UMF_INLINE void follow_peers() UMF_REQUIRES(mutex_) {
        if (board().changes.load() != seen_changes_ || look_due_.load(std::memory_order_relaxed))
            [[unlikely]] {
            look_at_peers();
        }
    }
    void look_at_peers() UMF_REQUIRES(mutex_);
    const Peer* find_peer(uint64_t id) const UMF_REQUIRES(mutex_);

    // The attempt runs under the lock, and is repeated until it gives neither of those two results.
    template <class Attempt>
    UMF_INLINE umf_result_t persist(int64_t timeout_ms, Attempt attempt) {
        const Lock lock(mutex_);
        const umf_result_t result = attempt();
        return result != kNotYet && result != kSoon ? result : wait(Deadline(timeout_ms), attempt);
    }

    virtual umf_result_t prepare(os::MailAddress& /*mailbox*/) { return kOk; }
    virtual void peers_changed() UMF_REQUIRES(mutex_) = 0;
    // Clears away what is over. False if nothing is left that a closed end must stay for.
    virtual bool tidy() UMF_REQUIRES(mutex_) = 0;
    // On the closing thread, with no lock held.
    virtual void stop() {}
    virtual void count(umfx_channel_stats_t& stats) UMF_REQUIRES(mutex_) = 0;

    Mutex mutex_;
    uint32_t seat_ = 0;
    uint64_t id_ = 0;
    Vector<Peer> peers_ UMF_GUARDED_BY(mutex_);
    size_t open_peers_ UMF_GUARDED_BY(mutex_) = 0;
    bool closed_ UMF_GUARDED_BY(mutex_) = false;
    // Only `messages`, `dropped` and `lost` are kept up.
    umfx_channel_stats_t counts_ UMF_GUARDED_BY(mutex_) = {};
    // The board's count of senders when this end came, and before its latest look.
    uint32_t senders_before_ = 0;
    uint32_t senders_seen_ UMF_GUARDED_BY(mutex_) = 0;

private:
    struct All;

    static umf_result_t fail_inherited();
    umf_result_t take_seat(const char* name);
    void announce_change() UMF_REQUIRES(mutex_);
    umf_result_t wait(Deadline deadline, FunctionRef<umf_result_t()> attempt) UMF_REQUIRES(mutex_);
    bool tend() override;
    void finish() override;

    const Role role_;
    ProcessStamp made_in_;
    SharedName name_;
    Board board_;
    os::Presence presence_;
    os::Bell bell_;
    uint32_t seen_changes_ UMF_GUARDED_BY(mutex_) = 0;
    size_t open_fellows_ UMF_GUARDED_BY(mutex_) = 0;
    std::atomic<bool> look_due_{true};
    uint64_t looked_at_ms_ = 0;
    bool polled_ UMF_GUARDED_BY(mutex_) = false;
    // A poller waits for something that rings no bell.
    std::atomic<bool> ring_soon_{false};
    // The closing thread has left it to the thread of chores.
    std::atomic<bool> abandoned_{false};
    Link<End> in_all_;
};

} // namespace umf::ipc::channel
