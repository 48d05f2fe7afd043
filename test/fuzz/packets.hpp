// Packets with any bytes and any number of descriptors, for the two ends of the exporter's socket.
#pragma once

#include "require.hpp"
#include "utils/posix/handle_socket.hpp"

#include <fcntl.h>

#include <array>
#include <span>

namespace umf::fuzz {

inline void send_packet(int connection, std::span<const uint8_t> bytes, size_t descriptors) {
    std::array<int, 3> attached = {STDERR_FILENO, STDERR_FILENO, STDERR_FILENO};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof attached)> control{};
    const size_t length = descriptors % (attached.size() + 1) * sizeof(int);
    auto* header = reinterpret_cast<cmsghdr*>(control.data());
    *header = {CMSG_LEN(length), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(header), attached.data(), length);
    iovec data = {const_cast<uint8_t*>(bytes.data()), bytes.size()};
    const msghdr message = {nullptr, 0, &data, 1, header, length != 0 ? CMSG_SPACE(length) : 0, 0};
    sendmsg(connection, &message, MSG_NOSIGNAL);
}

inline size_t count_low_descriptors() {
    size_t count = 0;
    for (int number = 0; number < 128; ++number) {
        count += fcntl(number, F_GETFD) != -1 ? 1 : 0;
    }
    return count;
}

} // namespace umf::fuzz
