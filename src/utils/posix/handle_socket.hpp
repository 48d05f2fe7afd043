// The wire between the two ends of the handle service. A connection carries one packet each way:
// a HandleRequest, then a Reply with the descriptor attached if it is Granted.
#pragma once

#include "utils/os/handle_service.hpp"
#include "utils/posix/descriptor.hpp"

#include <cinttypes>
#include <cstddef>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

namespace umf::os {

enum class Reply : uint8_t { Granted = 1, OtherUser, NoSuchOffer };

// An abstract name: it needs no file, and goes when the process does.
class ServiceAddress {
public:
    explicit ServiceAddress(uint64_t service) : ServiceAddress("ipc", service) {}
    ServiceAddress(const char* kind, uint64_t number) {
        Text<95> name;
        name.append("umf-%s-%016" PRIx64, kind, number);
        address_.sun_family = AF_UNIX;
        std::memcpy(address_.sun_path + 1, name.c_str(), name.size());
        length_ = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + name.size());
    }

    const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }
    socklen_t length() const { return length_; }

private:
    sockaddr_un address_{};
    socklen_t length_ = 0;
};

// A Reply with room for exactly one descriptor.
struct ReplyPacket : Pinned {
    ReplyPacket() {
        message.msg_iov = &data;
        message.msg_iovlen = 1;
        message.msg_control = control;
        message.msg_controllen = CMSG_LEN(sizeof(int));
    }

    Reply reply{};
    iovec data{&reply, sizeof reply};
    alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
    msghdr message{};
};

inline Result<Handle> make_service_socket() {
    return adopt(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), kNotSupported,
                 "create a local socket");
}

inline Result<bool> peer_is_same_user(const Handle& connection) {
    ucred peer{};
    socklen_t size = sizeof peer;
    if (getsockopt(descriptor(connection), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
        return fail_errno(kUnknown, "learn the user at the other end of a socket");
    }
    return peer.uid == geteuid();
}

} // namespace umf::os
