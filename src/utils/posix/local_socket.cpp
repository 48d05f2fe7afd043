#include "utils/posix/local_socket.hpp"

namespace umf::os {
namespace {

struct Envelope : Pinned {
    Envelope(const char* bytes, size_t size, size_t descriptors)
        : data{const_cast<char*>(bytes), size} {
        message.msg_iov = &data;
        message.msg_iovlen = 1;
        message.msg_control = control;
        message.msg_controllen = descriptors != 0 ? CMSG_LEN(descriptors * sizeof(int)) : 0;
    }

    iovec data;
    alignas(cmsghdr) char control[CMSG_SPACE(kMostAttachments * sizeof(int))] = {};
    msghdr message{};
};

} // namespace

Result<Handle> make_service_socket() {
    return adopt(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), kNotSupported,
                 "create a local socket");
}

Result<bool> peer_is_same_user(const Handle& connection) {
    ucred peer{};
    socklen_t size = sizeof peer;
    if (getsockopt(descriptor(connection), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
        return fail_errno(kUnknown, "learn the user at the other end of a socket");
    }
    return peer.uid == geteuid();
}

Result<bool> listen_at(const Handle& socket, const ServiceAddress& address) {
    if (bind(descriptor(socket), address.get(), address.length()) == 0 &&
        listen(descriptor(socket), SOMAXCONN) == 0) {
        return true;
    }
    if (errno == EADDRINUSE) {
        return false;
    }
    return fail_errno(kNotSupported, "listen on a local socket");
}

bool connect_to(const Handle& socket, const ServiceAddress& address) {
    return connect(descriptor(socket), address.get(), address.length()) == 0;
}

Handle accept_own_user(const Handle& listener) {
    while (true) {
        Handle peer(accept4(descriptor(listener), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
        if (!peer || peer_is_same_user(peer).value_or(false)) {
            return peer;
        }
    }
}

bool send_packet(const Handle& socket, std::span<const char> bytes,
                 std::span<const Handle::Native> attached) {
    Envelope envelope(bytes.data(), bytes.size(), attached.size());
    auto* header = reinterpret_cast<cmsghdr*>(envelope.control);
    header->cmsg_len = envelope.message.msg_controllen;
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    for (size_t index = 0; index < attached.size(); ++index) {
        const auto number = static_cast<int>(attached[index]);
        std::memcpy(CMSG_DATA(header) + index * sizeof number, &number, sizeof number);
    }
    return sendmsg(descriptor(socket), &envelope.message, MSG_NOSIGNAL) >= 0;
}

Packet receive_packet(const Handle& socket, std::span<char> buffer) {
    Envelope envelope(buffer.data(), buffer.size(), kMostAttachments);
    Packet packet;
    packet.length = recvmsg(descriptor(socket), &envelope.message, MSG_CMSG_CLOEXEC);
    packet.truncated = (envelope.message.msg_flags & MSG_CTRUNC) != 0;
    const cmsghdr* header = packet.length >= 0 ? CMSG_FIRSTHDR(&envelope.message) : nullptr;
    if (header == nullptr || header->cmsg_level != SOL_SOCKET || header->cmsg_type != SCM_RIGHTS) {
        return packet;
    }
    packet.count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    for (size_t index = 0; index < packet.count; ++index) {
        int number = -1;
        std::memcpy(&number, CMSG_DATA(header) + index * sizeof number, sizeof number);
        packet.attached[index] = Handle(number);
    }
    return packet;
}

} // namespace umf::os
