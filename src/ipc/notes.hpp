// Notes that carry descriptors ahead of need, so that memory opens after its sender has died.
#pragma once

#include "ipc/source.hpp"
#include "utils/os/mailbox.hpp"

namespace umf::ipc {

struct NoteHeader {
    enum class Kind : uint32_t {
        // The body is a Route for each descriptor that is attached.
        Objects = 1,
        // For a keeper; see escrow.hpp.
        Token,
        // The rest are channels'. This has a lane's rings attached.
        Lane,
        // The body is a handle into the window, whose objects came just before, or else empty to
        // forget it. Where the sender passes blocks on, what keeps its holds is attached.
        Window
    };

    Kind kind{};
    uint32_t index = 0;
    uint64_t from = 0;
    uint64_t serial = 0;
};

using Posted = os::MailSender::Outcome;

class Courier {
public:
    Result<Posted> post(const NoteHeader& header, std::span<const char> body,
                        std::span<const os::Handle::Native> attached);
    // In as many notes as it takes.
    Result<Posted> post_objects(NoteHeader header, const KeptObjects& objects);

    os::MailAddress to;

private:
    os::MailSender sender_;
};

struct Note {
    NoteHeader header;
    std::span<const char> body;
    std::span<os::Handle> attached;

    // For a note of objects.
    umf_result_t keep_objects(KeptObjects& objects) const;
};

umf_result_t read_notes(os::Mailbox& mailbox, FunctionRef<void(const Note&)> read);

} // namespace umf::ipc
