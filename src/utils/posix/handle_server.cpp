// The service thread. It never blocks on one peer: connections wait side by side, each until its
// deadline or until newer ones need its place.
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
constexpr uint64_t kLingerMs = 1000;

// A peer that misses its reply sees the connection end, and asks again or gives up.
void send_reply(const Handle& connection, Reply reply,
                std::span<const Handle::Native> attached = {}) {
    const auto byte = static_cast<char>(reply);
    send_packet(connection, {&byte, 1}, attached);
}

// When a thread dies, the kernel marks each word on its robust list that holds the thread's id.
class LifeSignKeeper {
public:
    void publish(std::atomic<uint32_t>& word) {
        const Lock lock(mutex_);
        show(0);
        word_ = &word;
        head_.futex_offset = static_cast<long>(address_of(&word) - address_of(&entry_));
        show(owner_);
    }

    // For the thread whose death is to show.
    void begin() {
        const Lock lock(mutex_);
        head_.list.next = &entry_;
        entry_.next = &head_.list;
        owner_ = syscall(SYS_set_robust_list, &head_, sizeof head_) == 0 ? thread_id() : 0;
        show(owner_);
    }

    // Its end must not pass for a death.
    void end() {
        const Lock lock(mutex_);
        show(0);
        owner_ = 0;
    }

    void forget_parent() UMF_UNCHECKED_LOCKS {
        word_ = nullptr;
        owner_ = 0;
    }

private:
    void show(uint32_t value) UMF_REQUIRES(mutex_) {
        if (word_ != nullptr) {
            word_->store(value);
        }
    }

    Mutex mutex_;
    std::atomic<uint32_t>* word_ UMF_GUARDED_BY(mutex_) = nullptr;
    uint32_t owner_ UMF_GUARDED_BY(mutex_) = 0;
    robust_list_head head_ UMF_GUARDED_BY(mutex_) = {};
    robust_list entry_ UMF_GUARDED_BY(mutex_) = {};
};

constinit LifeSignKeeper life_sign;
constinit ForkHandler fork_handler{.in_child = [] { life_sign.forget_parent(); }};

class Server final : public BackgroundThread {
public:
    constexpr Server() : BackgroundThread("umf-ipc") {}

    umf_result_t serve(const HandleService& service) {
        if (name_ != service.name) {
            on_fork(fork_handler);
            lookup_ = service.lookup;
            needed_ = service.needed;
            name_ = service.name;
        }
        UMF_TRY(ensure_running());
        if (seen_handle_changes_ != WatchedHandle::changes()) [[unlikely]] {
            wait_for_listener();
        }
        return kOk;
    }

private:
    struct Connection {
        UninheritedHandle socket;
        uint64_t deadline = 0;
    };

    // If the program has closed the socket, the thread opens another within a tick. A handle that
    // went out before then could be refused.
    UMF_COLD void wait_for_listener() {
        seen_handle_changes_ = WatchedHandle::changes();
        const uint64_t deadline = monotonic_milliseconds() + kPeerTimeoutMs;
        const Lock lock(listener_mutex_);
        for (Backoff backoff; listener_.lost() && monotonic_milliseconds() < deadline;) {
            const Unlock unlocked(listener_mutex_);
            backoff.pause();
        }
    }

    void set_listener(Handle listener) {
        const Lock lock(listener_mutex_);
        listener_.reset(std::move(listener));
    }

    umf_result_t prepare() override {
        shows_life_ = false;
        needed_at_ = monotonic_milliseconds();
        return open_listener();
    }

    void finish() override {
        life_sign.end();
        set_listener({});
        for (Connection& connection : connections_) {
            connection.socket.reset({});
        }
    }

    bool has_job() override {
        const uint64_t now = monotonic_milliseconds();
        needed_at_ = needed_.load()() ? now : needed_at_;
        return now - needed_at_ < kLingerMs;
    }

    void work() override {
        if (!std::exchange(shows_life_, true)) {
            life_sign.begin();
        }
        serve_ready_peers();
        if (!listener_.get()) {
            report_cleanup(open_listener());
        }
    }

    umf_result_t open_listener() {
        const NoFork no_fork;
        auto listener = make_service_socket();
        UMF_TRY(listener);
        listening_user_ = geteuid();
        auto listening = listen_at(*listener, ServiceAddress(name_));
        // A child that was forked a moment ago may still have the previous socket.
        if (listening && *listening) {
            set_listener(std::move(*listener));
        }
        return listening.code();
    }

    // Peers are told who the user was at the latest call of listen.
    void follow_user(const Handle& listener) {
        if (const uid_t user = geteuid();
            user != listening_user_ && listen(descriptor(listener), SOMAXCONN) == 0) {
            listening_user_ = user;
        }
    }

    void serve_ready_peers() {
        pollfd watched[kWaitingConnections + 1];
        Connection* connection_of[kWaitingConnections + 1] = {};
        watched[0] = {descriptor(listener_.get()), POLLIN, 0};
        nfds_t count = 1;
        for (Connection& connection : connections_) {
            if (const Handle& socket = connection.socket.get()) {
                connection_of[count] = &connection;
                watched[count++] = {descriptor(socket), POLLIN, 0};
            }
        }
        if (poll(watched, count, kTickMs) < 0) {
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
        const Handle& listener = listener_.get();
        if (!listener) {
            return true;
        }
        follow_user(listener);
        Handle peer(accept4(descriptor(listener), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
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
            lookup_.load()(request, [&](Handle::Native handle) {
                send_reply(peer, Reply::Granted, {&handle, 1});
                granted = true;
            });
        }
        if (!granted) {
            send_reply(peer, Reply::NoSuchOffer);
        }
    }

    std::atomic<uint64_t> name_{0};
    std::atomic<HandleLookup> lookup_{nullptr};
    std::atomic<bool (*)()> needed_{nullptr};
    std::atomic<uint64_t> seen_handle_changes_{0};
    // Only whoever starts or runs the thread changes the listener, and reads it without the lock.
    Mutex listener_mutex_;
    UninheritedHandle listener_;
    Connection connections_[kWaitingConnections];
    size_t accepted_ = 0;
    uint64_t needed_at_ = 0;
    uid_t listening_user_ = 0;
    bool shows_life_ = false;
};

constinit Immortal<Server> server;

} // namespace

umf_result_t serve_handles(const HandleService& service) {
    return server->serve(service);
}

void publish_life_sign(std::atomic<uint32_t>& word) {
    on_fork(fork_handler);
    life_sign.publish(word);
}

} // namespace umf::os
