#include "utils/os/system.hpp"
#include "utils/os/thread.hpp"
#include "utils/posix/handle_socket.hpp"

#include <poll.h>

namespace umf::os {
namespace {

constexpr unsigned kRetryPauseUs = 2000;

umf_result_t fail_other_user() {
    return fail(kInvalidArgument, "the exporter belongs to another user; run both as one user");
}

// An empty handle means that the exporter was too busy, and is worth asking again.
Result<Handle> receive_reply(const Handle& connection) {
    char reply = 0;
    Packet packet = receive_packet(connection, {&reply, 1});
    if (packet.length <= 0) {
        return Handle();
    }
    if (Reply{reply} == Reply::OtherUser) {
        return fail_other_user();
    }
    if (Reply{reply} != Reply::Granted) {
        return fail(kInvalidArgument, "the exporter no longer offers this memory");
    }
    if (packet.count == 0) {
        errno = packet.truncated ? EMFILE : EPROTO;
        return fail_errno(kUnknown, "receive a descriptor");
    }
    return std::move(packet.attached[0]);
}

Result<Handle> ask_once(uint64_t service, const HandleRequest& request, uint64_t deadline,
                        bool& met_other_user) {
    auto connection = make_service_socket();
    UMF_TRY(connection);
    if (!connect_to(*connection, ServiceAddress(service))) {
        if (errno == EAGAIN) {
            return Handle();
        }
        return fail_errno(kInvalidArgument,
                          "reach the exporter: it has exited, is in another network namespace, "
                          "or has its socket turned off");
    }
    // Anyone can bind a name that has fallen free, and must not be shown the secret.
    auto same_user = peer_is_same_user(*connection);
    UMF_TRY(same_user);
    pollfd readable{descriptor(*connection), POLLIN, 0};
    const auto wait_for_reply = [&] {
        const uint64_t now = monotonic_milliseconds();
        return now < deadline ? poll(&readable, 1, static_cast<int>(deadline - now)) : 0;
    };
    if (!*same_user) {
        if (std::exchange(met_other_user, true)) {
            return fail_other_user();
        }
        // An exporter that has changed its user shows the new one once a caller has woken it.
        shutdown(readable.fd, SHUT_WR);
        return retry_interrupted(wait_for_reply) > 0 ? Result(Handle()) : fail_other_user();
    }
    if (send(readable.fd, &request, sizeof request, MSG_NOSIGNAL) != sizeof request ||
        retry_interrupted(wait_for_reply) <= 0) {
        return Handle();
    }
    return receive_reply(*connection);
}

} // namespace

Result<Handle> request_handle(uint64_t service, const HandleRequest& request) {
    const uint64_t deadline = monotonic_milliseconds() + kPeerTimeoutMs;
    for (bool met_other_user = false; monotonic_milliseconds() < deadline;) {
        auto handle = ask_once(service, request, deadline, met_other_user);
        if (!handle || *handle) {
            return handle;
        }
        sleep_microseconds(kRetryPauseUs);
    }
    return fail(kOutOfResources,
                "the exporter did not answer within %u ms: it is stopped, stuck or out of "
                "descriptors; try again once it runs",
                kPeerTimeoutMs);
}

} // namespace umf::os
