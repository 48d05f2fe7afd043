#pragma once

#include "ipc/channel/end.hpp"
#include "ipc/exporter_link.hpp"
#include "ipc/loan.hpp"
#include "ipc/notes.hpp"

namespace umf::ipc::channel {

// A block that a sender allocated, and hands out again when it has come back. It stays exported.
struct ReusedBlock final : Loan, metadata::Object {
    enum class Place : uint8_t { WithCaller, Sent, Spare };

    bool outstanding() override { return flights.load(std::memory_order_acquire) != 0; }
    bool reusable() const { return owner_has_it && sole && !held_elsewhere; }

    Pool* pool = nullptr;
    size_t size = 0;
    Place place = Place::WithCaller;
    Source source;
    // When `source` was read, WatchedHandle::changes() had this value.
    uint64_t read_at = 0;
    // Changed only under the sender's lock.
    std::atomic<uint32_t> flights{0};
    bool held_elsewhere = false;
    // Its address.
    uint64_t key = 0;
    ReusedBlock* next_in_bucket = nullptr;
    Link<ReusedBlock> link;
};

struct Outgoing {
    const void* block = nullptr;
    size_t size = 0;
    std::span<const char> header;
    bool give = false;
    Stream* stream = nullptr;
    bool same_receiver = false;
};

// A sender's side of one lane. It does no locking of its own.
class Outlet : public metadata::Object, Pinned {
public:
    enum class State : uint8_t { Open, Closed, Gone };
    using CameBack = FunctionRef<void(ReusedBlock&)>;

    Outlet(const Peer& receiver, Seat& seat, NoteHeader from, uint32_t depth, bool latest);

    const Peer& receiver() const { return receiver_; }
    State state() const { return state_; }
    bool damaged() const { return damaged_; }
    size_t blocks_out() const { return flight_count_; }

    // The messages that the receiver has yet to take. It may be too many unless `exactly`.
    UMF_INLINE uint32_t waiting(bool exactly) {
        if (exactly || sent_ - taken_ >= rings_.depth()) {
            read_taken();
        }
        return sent_ - taken_;
    }

    // A message is prepared, and then committed or cancelled. False if it can't be posted yet, or
    // the receiver has gone. `source` receives the block's, unless it is reused.
    Result<bool> prepare(const Outgoing& message, ReusedBlock* reused, Source& source);
    void cancel();
    // True if it took the place of an older one.
    bool commit(const Outgoing& message);

    // Ends the loans of blocks that have come back: the oldest ones, or all.
    void collect(bool all, CameBack came_back);
    void forget_unused_windows(uint64_t now_ms);

    // Gives the number of messages that the receiver will now never take.
    uint32_t end(State state);

private:
    // A window that the receiver has been told of.
    struct AnnouncedWindow {
        HashKey key;
        uint32_t slot = 0;
        bool own = false;
        uint32_t flights = 0;
        // 0 if it was used after the latest look.
        uint64_t unused_since_ms = 0;
        // For another process's window: holds that last while either we or the receiver do.
        Owned<ExporterLink> escrow;
        KeptObjects table;
    };

    // A block on its way.
    struct Flight final : Loan, metadata::Object {
        bool outstanding() override { return !is_over(); }
        bool is_over() const {
            return (given_up.load(std::memory_order_acquire) ||
                    words->done.load(std::memory_order_acquire) == envelope.serial) &&
                   (envelope.on_stream == 0 || words->ready == envelope.serial);
        }

        BlockWords* words = nullptr;
        Envelope envelope;
        uint32_t position = 0;
        // The receiver will never look at it.
        std::atomic<bool> given_up{false};
        bool lent = false;
        bool in_escrow = false;
        ReusedBlock* reused = nullptr;
        Link<Flight> link;
    };

    void read_taken();
    Result<bool> connect();
    Result<bool> note(Result<Posted> posted);
    Result<Flight*> take_flight();
    Result<bool> load(Flight& flight, const Outgoing& message, Source& source);
    Result<uint16_t> announce(const Source& source);
    void forget(AnnouncedWindow& window);
    void land(Flight& flight);
    void give_up(uint32_t position);

    const Peer receiver_;
    Seat& seat_;
    const NoteHeader from_;
    const bool latest_;
    State state_ = State::Open;
    bool damaged_ = false;
    bool connected_ = false;
    Courier courier_;
    LaneMemory memory_;
    Rings rings_;
    uint32_t sent_ = 0;
    uint32_t taken_ = 0;
    Flight* prepared_ = nullptr;
    // By the index of their words.
    Vector<Owned<Flight>> flights_;
    List<Flight, &Flight::link> vacant_;
    List<Flight, &Flight::link> out_;
    size_t flight_count_ = 0;
    Vector<AnnouncedWindow> windows_;
    size_t last_window_ = 0;
};

} // namespace umf::ipc::channel
