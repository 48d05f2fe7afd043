// Packets with descriptors attached, over sockets with abstract names.
#pragma once

#include "utils/os/mailbox.hpp"
#include "utils/posix/descriptor.hpp"

#include <cinttypes>
#include <cstddef>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

namespace umf::os {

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

Result<Handle> make_service_socket();
Result<bool> peer_is_same_user(const Handle& connection);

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
    // There was no room for some descriptors.
    bool truncated = false;
    Handle attached[kMostAttachments];
};
Packet receive_packet(const Handle& socket, std::span<char> buffer);

} // namespace umf::os
