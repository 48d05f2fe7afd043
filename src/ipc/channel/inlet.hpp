#pragma once

#include "ipc/channel/end.hpp"
#include "ipc/importer.hpp"
#include "ipc/notes.hpp"

namespace umf::ipc::channel {

// A receiver's side of one lane. It does no locking of its own. As a chore, it frees streams that
// wait for a sender that has died, which takes no lock.
class Inlet final : public metadata::Object, private Chore {
public:
    enum class Outcome : uint8_t { Received, Empty, NotReady };

    static Result<Owned<Inlet>> create(const End& receiver, const Note& note);
    Inlet(const End& receiver, const NoteHeader& note);
    ~Inlet();

    umf_result_t read(const Note& note);

    // `read_mail` is called before a message's window is looked up. After INVALID_ARGUMENT a
    // message is lost, or the whole lane is if it was damaged.
    Result<Outcome> receive(umfx_message_t& message, Opener opener, Stream* stream,
                            FunctionRef<umf_result_t()> read_mail);

    static umf_result_t release(const void* block, Stream& stream);

    uint32_t waiting() const;
    uint32_t blocks() const { return open_receipts_; }
    // Nothing refers to it any more, on the host or in a stream.
    bool is_idle() const;
    uint64_t take_lost() { return lost_.exchange(0); }

    const uint32_t seat;
    const uint64_t id;
    bool sender_closed = false;
    bool sender_gone = false;

private:
    struct ReceivedWindow : metadata::Object {
        Vector<char> bytes;
        ParsedHandle handle;
        bool host = false;
        bool kept_by_mapping = false;
        KeptObjects objects;
        os::UninheritedHandle token;
    };

    struct Slip final : Receipt {
        enum class State : uint8_t { Unused, Open, InStream };

        void note_held() override { words->held = serial; }
        void end() override;

        Inlet* inlet = nullptr;
        BlockWords* words = nullptr;
        uint32_t serial = 0;
        std::atomic<State> state{State::Unused};
        // A stream may be waiting for the serial in the lower half.
        std::atomic<uint64_t> awaited{0};
    };

    umf_result_t fail_damaged();
    Result<void*> open_block(const Envelope& envelope, Opener opener, Stream* stream);
    umf_result_t open_to(Stream& stream);
    bool tend() override;

    const End& receiver_;
    const bool latest_;
    bool damaged_ = false;
    LaneMemory memory_;
    Rings rings_;
    uint32_t taken_ = 0;
    Vector<Slip> slips_;
    std::atomic<uint32_t> open_receipts_{0};
    std::atomic<uint64_t> lost_{0};
    Vector<Owned<ReceivedWindow>> windows_;
    KeptObjects next_objects_;
    // Releases come without the receiver's lock.
    Mutex streams_mutex_;
    std::atomic<bool> has_streams_{false};
};

} // namespace umf::ipc::channel
