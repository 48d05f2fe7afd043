// Sleepers wait on the word itself. Pollers watch a datagram socket, to which a stranger can only
// add a needless wake-up.
#include "utils/os/bell.hpp"

#include "utils/os/system.hpp"
#include "utils/posix/local_socket.hpp"

#include <climits>
#include <linux/futex.h>
#include <sys/syscall.h>

namespace umf::os {

umf_result_t Bell::open(uint64_t id) {
    const NoFork no_fork;
    auto made = adopt(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), kNotSupported,
                      "create a local socket");
    UMF_TRY(made);
    const ServiceAddress address("bell", id);
    if (bind(descriptor(*made), address.get(), address.length()) != 0) {
        return fail_errno(kNotSupported, "name a local socket");
    }
    handle_.reset(std::move(*made));
    return kOk;
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
void Bell::sleep(const Word& word, uint32_t armed, unsigned microseconds) const {
    const timespec limit{microseconds / 1000000, static_cast<long>(microseconds % 1000000) * 1000};
    syscall(SYS_futex, &word, FUTEX_WAIT, armed, &limit, nullptr, 0);
}

void Bell::clear() const {
    constexpr int kMostAtOnce = 64;
    const int socket = descriptor(handle_.get());
    char byte = 0;
    for (int count = 0; count < kMostAtOnce && recv(socket, &byte, 1, 0) >= 0; ++count) {
    }
}

void Bell::wake(const Word& word, uint64_t id, uint32_t listeners) const {
    const KeepLastError kept;
    if ((listeners & kSleeper) != 0) {
        syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX, nullptr, nullptr, 0);
    }
    if ((listeners & kPoller) != 0) {
        // This fails only where the listener is gone, or has been rung already.
        const ServiceAddress address("bell", id);
        sendto(descriptor(handle_.get()), "", 1, MSG_NOSIGNAL, address.get(), address.length());
    }
}

} // namespace umf::os
