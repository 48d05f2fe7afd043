// A mailbox is a mailslot. The sender copies its handles into the receiver, and a message is their
// count, their values there, and the note.
#include "utils/os/mailbox.hpp"

#include "utils/os/system.hpp"
#include "utils/windows/win32.hpp"

namespace umf::os {
namespace {

struct Attachments {
    uint64_t count = 0;
    HANDLE handles[kMostAttachments] = {};
};

Text<63> slot_name(uint64_t id) {
    Text<63> name;
    name.append(R"(\\.\mailslot\umf-mail-%016zx)", id);
    return name;
}

} // namespace

Result<MailAddress> Mailbox::open(uint64_t id) {
    auto slot =
        adopt(CreateMailslotA(slot_name(id).c_str(), 0, 0, nullptr), kUnknown, "open a mailbox");
    UMF_TRY(slot);
    inlet_.reset(std::move(*slot));
    return MailAddress{id, process_token(), process_id()};
}

umf_result_t Mailbox::read_all(Reader read) {
    constexpr DWORD kRoom = sizeof(Attachments) + kLongestNote;
    Vector<char> buffer;
    UMF_TRY(buffer.reserve(kRoom));
    for (DWORD next = 0; GetMailslotInfo(win32(inlet_.get()), nullptr, &next, nullptr, nullptr) &&
                         next != MAILSLOT_NO_MESSAGE;) {
        DWORD length = 0;
        if (!ReadFile(win32(inlet_.get()), buffer.data(), kRoom, &length, nullptr)) {
            return fail_win32(kUnknown, "read a mailbox");
        }
        Attachments sent;
        std::memcpy(&sent, buffer.data(), sizeof sent);
        if (length >= sizeof sent && sent.count <= kMostAttachments) {
            Handle attached[kMostAttachments];
            for (size_t index = 0; index < sent.count; ++index) {
                attached[index] =
                    Handle(static_cast<Handle::Native>(address_of(sent.handles[index])));
            }
            read({buffer.data() + sizeof sent, length - sizeof sent}, {attached, sent.count});
        }
    }
    return kOk;
}

Result<MailSender::Outcome> MailSender::post(const MailAddress& to, std::span<const char> note,
                                             std::span<const Handle::Native> attached) {
    if (!outlet_.assigned()) {
        HANDLE slot =
            CreateFileA(slot_name(to.id).c_str(), GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE,
                        nullptr, OPEN_EXISTING, 0, nullptr);
        if (slot == INVALID_HANDLE_VALUE && !last_error_is_shortage()) {
            return Outcome::Gone;
        }
        auto opened = adopt(slot, kUnknown, "reach a mailbox");
        UMF_TRY(opened);
        outlet_.reset(std::move(*opened));
    }
    Vector<char> message;
    UMF_TRY(message.resize(sizeof(Attachments) + note.size()));
    auto receiver = open_peer(static_cast<uint32_t>(to.process), to.process_token);
    if (!receiver) {
        return receiver.code() == kInvalidArgument ? Result(Outcome::Gone) : receiver.code();
    }
    Attachments sent;
    while (sent.count < attached.size() &&
           DuplicateHandle(GetCurrentProcess(), win32(attached[sent.count]), win32(*receiver),
                           &sent.handles[sent.count], 0, FALSE, DUPLICATE_SAME_ACCESS)) {
        ++sent.count;
    }
    std::memcpy(message.data(), &sent, sizeof sent);
    std::copy(note.begin(), note.end(), message.data() + sizeof sent);
    if (DWORD written = 0; sent.count == attached.size() &&
                           WriteFile(win32(outlet_.get()), message.data(),
                                     static_cast<DWORD>(message.size()), &written, nullptr)) {
        return Outcome::Done;
    }
    const Outcome outcome = last_error_is_shortage() ? Outcome::Full : Outcome::Gone;
    for (size_t index = 0; index < sent.count; ++index) {
        DuplicateHandle(win32(*receiver), sent.handles[index], nullptr, nullptr, 0, FALSE,
                        DUPLICATE_CLOSE_SOURCE);
    }
    return outcome;
}

} // namespace umf::os
