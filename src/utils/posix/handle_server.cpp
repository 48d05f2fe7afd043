// The service thread. It never blocks on one peer: connections wait side by side, each until its
// deadline or until newer ones need its place.
#include "utils/metadata.hpp"
#include "utils/mutex.hpp"
#include "utils/os/background_thread.hpp"
#include "utils/os/system.hpp"
#include "utils/os/thread.hpp"
#include "utils/posix/handle_socket.hpp"
#include "utils/range.hpp"

#include <linux/futex.h>
#include <poll.h>
#include <sys/syscall.h>

namespace umf::os {
namespace {

constexpr size_t kWaitingConnections = 32;
constexpr unsigned kShortagePauseUs = 10000;

void send_reply(const Handle& connection, Reply reply, Handle::Native attached = Handle::kNone) {
    ReplyPacket packet;
    packet.reply = reply;
    if (attached == Handle::kNone) {
        packet.message.msg_controllen = 0;
    } else {
        const int sent = static_cast<int>(attached);
        auto* header = reinterpret_cast<cmsghdr*>(packet.control);
        header->cmsg_len = CMSG_LEN(sizeof sent);
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        std::memcpy(CMSG_DATA(header), &sent, sizeof sent);
    }
    // A peer that misses its reply sees the connection end, and asks again or gives up.
    sendmsg(descriptor(connection), &packet.message, MSG_NOSIGNAL);
}

class Server : public metadata::Object {
public:
    explicit Server(HandleLookup lookup) : lookup_(lookup) {}

    umf_result_t listen_as(uint64_t service) {
        const NoFork no_fork;
        auto listener = make_service_socket();
        UMF_TRY(listener);
        const ServiceAddress address(service);
        if (bind(descriptor(*listener), address.get(), address.length()) != 0 ||
            listen(descriptor(*listener), SOMAXCONN) != 0) {
            return fail_errno(kNotSupported, "listen on a local socket");
        }
        listener_.reset(std::move(*listener));
        return kOk;
    }

    [[noreturn]] void run() {
        // When a thread dies, the kernel marks each word on this list that holds the thread's id.
        robust_head_.list.next = &robust_head_.list;
        const bool robust = syscall(SYS_set_robust_list, &robust_head_, sizeof robust_head_) == 0;
        robust_owner_ = robust ? thread_id() : 0;
        started_.store(true);
        while (true) {
            serve_ready_peers();
        }
    }

    void wait_until_started() const {
        for (Backoff backoff; !started_.load();) {
            backoff.pause();
        }
    }

    void publish(std::atomic<uint32_t>& word) {
        robust_head_.futex_offset =
            static_cast<long>(address_of(&word) - address_of(&robust_entry_));
        robust_entry_.next = &robust_head_.list;
        std::atomic_ref(robust_head_.list.next).store(&robust_entry_);
        word.store(robust_owner_);
    }

private:
    struct Connection {
        UninheritedHandle socket;
        uint64_t deadline = 0;
    };

    void serve_ready_peers() {
        pollfd watched[kWaitingConnections + 1];
        Connection* connection_of[kWaitingConnections + 1] = {};
        watched[0] = {descriptor(listener_.get()), POLLIN, 0};
        nfds_t count = 1;
        for (Connection& connection : connections_) {
            if (connection.socket.get()) {
                connection_of[count] = &connection;
                watched[count++] = {descriptor(connection.socket.get()), POLLIN, 0};
            }
        }
        if (poll(watched, count, count > 1 ? static_cast<int>(kPeerTimeoutMs) / 4 : -1) < 0) {
            sleep_microseconds(kShortagePauseUs);
        }
        const uint64_t now = monotonic_milliseconds();
        for (nfds_t i = 1; i < count; ++i) {
            if (watched[i].revents != 0) {
                answer(connection_of[i]->socket.get());
            }
            if (watched[i].revents != 0 || now >= connection_of[i]->deadline) {
                connection_of[i]->socket.reset({});
            }
        }
        if (watched[0].revents != 0 && !accept_peer(now)) {
            sleep_microseconds(kShortagePauseUs);
        }
    }

    bool accept_peer(uint64_t now) {
        const NoFork no_fork;
        if (listener_.lost()) {
            listener_.reset({});
            return false;
        }
        Handle peer(
            accept4(descriptor(listener_.get()), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
        if (!peer) {
            return false;
        }
        auto same_user = peer_is_same_user(peer);
        if (!same_user) {
            return false;
        }
        if (!*same_user) {
            send_reply(peer, Reply::OtherUser);
            return true;
        }
        Connection& oldest = connections_[accepted_++ % kWaitingConnections];
        oldest.socket.reset(std::move(peer));
        oldest.deadline = now + kPeerTimeoutMs;
        return true;
    }

    // With no room given for them, the kernel drops any descriptors that a peer attaches.
    void answer(const Handle& peer) const {
        HandleRequest request;
        bool granted = false;
        if (recv(descriptor(peer), &request, sizeof request, MSG_TRUNC) == sizeof request) {
            lookup_(request, [&](Handle::Native handle) {
                send_reply(peer, Reply::Granted, handle);
                granted = true;
            });
        }
        if (!granted) {
            send_reply(peer, Reply::NoSuchOffer);
        }
    }

    HandleLookup lookup_;
    UninheritedHandle listener_;
    Connection connections_[kWaitingConnections];
    size_t accepted_ = 0;
    robust_list_head robust_head_{};
    robust_list robust_entry_{};
    uint32_t robust_owner_ = 0;
    std::atomic<bool> started_{false};
};

constinit std::atomic<Server*> running{nullptr};
constinit ForkHandler fork_handler{.in_child = [] { delete running.exchange(nullptr); }};

} // namespace

umf_result_t start_handle_service(uint64_t service, HandleLookup lookup) {
    on_fork(fork_handler);
    auto server = make<Server>(lookup);
    UMF_TRY(server);
    UMF_TRY((*server)->listen_as(service));
    UMF_TRY(start_background_thread(
        "umf-ipc", [](void* self) { static_cast<Server*>(self)->run(); }, server->get()));
    (*server)->wait_until_started();
    running = server->release();
    return kOk;
}

void publish_life_sign(std::atomic<uint32_t>& word) {
    if (Server* server = running.load()) {
        server->publish(word);
    }
}

} // namespace umf::os
