// Packets with descriptors attached, over sockets with abstract names.
#pragma once

#include "utils/os/mailbox.hpp"
#include "utils/posix/handle_socket.hpp"

namespace umf::os {

// These give false, with errno set, where the name is taken, or where nobody takes the call.
Result<bool> listen_at(const Handle& socket, const ServiceAddress& address);
bool connect_to(const Handle& socket, const ServiceAddress& address);

// Empty, with errno set, if nobody waits. Other users' connections are closed.
Handle accept_own_user(const Handle& listener);

// False with errno set.
bool send_packet(const Handle& socket, std::span<const char> bytes,
                 std::span<const Handle::Native> attached);

struct Packet {
    // As recv gives it.
    ssize_t length = 0;
    size_t count = 0;
    Handle attached[kMostAttachments];
};
Packet receive_packet(const Handle& socket, std::span<char> buffer);

} // namespace umf::os
