// The members share one listening socket, whose abstract name goes with the last of them. Whichever
// takes a call answers it with the object and with that very socket.
#include "utils/os/rendezvous.hpp"

#include "utils/mutex.hpp"
#include "utils/os/background_thread.hpp"
#include "utils/os/presence.hpp"
#include "utils/os/system.hpp"
#include "utils/os/thread.hpp"
#include "utils/posix/local_socket.hpp"

#include <poll.h>
#include <sys/epoll.h>

namespace umf::os {
namespace {

constexpr unsigned kPauseUs = 1000;

ServiceAddress address_for(HashKey key) {
    Text<63> kind;
    kind.append("name-%u-%016" PRIx64, geteuid(), key.high);
    return {kind.c_str(), key.low};
}

} // namespace

// It waits with epoll, since poll would keep a socket, and so its name, in being after we close it.
class Rendezvous::Server final : public BackgroundThread {
public:
    constexpr Server() : BackgroundThread("umf-names") {}

    umf_result_t add(Rendezvous& member, Handle listener, Handle object) {
        on_fork(fork_handler);
        const Lock lock(mutex_);
        member.listener_.reset(std::move(listener));
        member.object_.reset(std::move(object));
        members_.push_back(member);
        return watcher_.get() ? watch(member) : watch_all();
    }

    void remove(Rendezvous& member) {
        const Lock lock(mutex_);
        if (!member.listener_.assigned()) {
            return;
        }
        members_.remove(member);
        epoll_ctl(descriptor(watcher_.get()), EPOLL_CTL_DEL, descriptor(member.listener_.get()),
                  nullptr);
        report_cleanup(member.listener_.close());
    }

    bool has_job() override {
        const Lock lock(mutex_);
        return !members_.empty();
    }

    static Immortal<Server> instance;

private:
    umf_result_t watch(Rendezvous& member) UMF_REQUIRES(mutex_) {
        epoll_event event{EPOLLIN, {.ptr = &member}};
        const Handle& listener = member.listener_.get();
        return !listener || epoll_ctl(descriptor(watcher_.get()), EPOLL_CTL_ADD,
                                      descriptor(listener), &event) == 0
                   ? kOk
                   : fail_errno(kOutOfResources, "watch a socket");
    }

    umf_result_t watch_all() UMF_REQUIRES(mutex_) {
        auto made = adopt(epoll_create1(EPOLL_CLOEXEC), kNotSupported, "create an epoll object");
        UMF_TRY(made);
        watcher_.reset(std::move(*made));
        for (Rendezvous& member : members_) {
            UMF_TRY(watch(member));
        }
        return kOk;
    }

    void work() override {
        int watcher = -1;
        {
            const Lock lock(mutex_);
            report_cleanup(watcher_.get() ? kOk : watch_all());
            watcher = descriptor(watcher_.get());
        }
        epoll_event event{};
        const int ready = epoll_wait(watcher, &event, 1, kTickMs);
        if (ready < 0 || (ready > 0 && !answer(event.data.ptr))) {
            sleep_microseconds(10 * kPauseUs);
        }
    }

    void finish() override {
        const Lock lock(mutex_);
        if (members_.empty()) {
            watcher_.reset({});
        }
    }

    // The member may have left since the event.
    bool answer(const void* called) {
        const Lock lock(mutex_);
        for (Rendezvous& member : members_) {
            if (&member == called) {
                const Handle& listener = member.listener_.get();
                const Handle::Native attached[] = {listener.native(),
                                                   member.object_.get().native()};
                const Handle caller = accept_own_user(listener);
                return caller ? send_packet(caller, {"", 1}, attached) : errno == EAGAIN;
            }
        }
        return true;
    }

    static void leave_in_child() UMF_UNCHECKED_LOCKS {
        for (Rendezvous& member : instance->members_) {
            if (member.children_ == Children::LeftOut) {
                instance->members_.remove(member);
                report_cleanup(member.listener_.close());
                report_cleanup(member.object_.close());
            }
        }
    }

    static constinit inline ForkHandler fork_handler{.in_child = leave_in_child};

    Mutex mutex_;
    List<Rendezvous, &Rendezvous::link_> members_ UMF_GUARDED_BY(mutex_);
    UninheritedHandle watcher_;
};

constinit Immortal<Rendezvous::Server> Rendezvous::Server::instance;

Result<Rendezvous::Outcome> Rendezvous::join(const Request& request) {
    children_ = request.children;
    const ServiceAddress address = address_for(request.key);
    const uint64_t deadline = monotonic_milliseconds() + request.patience_ms;
    while (!listener_.assigned()) {
        auto socket = make_service_socket();
        UMF_TRY(socket);
        const bool connected = connect_to(*socket, address);
        const bool unbound = !connected && errno == ECONNREFUSED;
        if (unbound && request.largest == 0) {
            return Outcome::Absent;
        }
        if (connected && !peer_is_same_user(*socket).value_or(false)) {
            return fail(kInvalidArgument, "another user's program has taken the socket of this "
                                          "name; choose another name");
        }
        const uint64_t now = monotonic_milliseconds();
        if (unbound) {
            // A child must not inherit a socket that nobody will close there.
            const NoFork no_fork;
            auto object = create_growing_object("umf-name", request.largest);
            UMF_TRY(object);
            auto listener = make_service_socket();
            UMF_TRY(listener);
            auto first = listen_at(*listener, address);
            UMF_TRY(first);
            if (*first) {
                UMF_TRY(Server::instance->add(*this, std::move(*listener), std::move(*object)));
                break;
            }
        } else if (pollfd answered{descriptor(*socket), POLLIN, 0};
                   connected && now < deadline &&
                   poll(&answered, 1, static_cast<int>(deadline - now)) > 0) {
            const NoFork no_fork;
            char byte = 0;
            Packet packet = receive_packet(*socket, {&byte, 1});
            if (packet.count == 2) {
                UMF_TRY(Server::instance->add(*this, std::move(packet.attached[0]),
                                              std::move(packet.attached[1])));
                break;
            }
            if (packet.length > 0) {
                errno = EMFILE;
                return fail_errno(kUnknown, "receive a descriptor");
            }
        }
        if (now >= deadline) {
            return Outcome::Silent;
        }
        sleep_microseconds(kPauseUs);
    }
    UMF_TRY(Server::instance->ensure_running());
    return Outcome::Joined;
}

void Rendezvous::leave() {
    Server::instance->remove(*this);
    report_cleanup(object_.close());
}

umf_result_t Rendezvous::serve_in_child() {
    return Server::instance->has_job() ? Server::instance->ensure_running() : kOk;
}

} // namespace umf::os
