#include "child.hpp"

#include <csignal>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <system_error>
#include <unistd.h>
#include <utility>

namespace umf::tool {
namespace {

constexpr char kAnswer = '+';
constexpr char kFailure = '-';
constexpr size_t kLongestMessage = 65536;

[[noreturn]] void serve(int socket, const std::function<void(Channel&)>& work) {
    Channel parent(socket);
    // What a driver prints must not spoil the report.
    dup2(STDERR_FILENO, STDOUT_FILENO);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
        work(parent);
    } catch (const std::exception& error) {
        parent.send_failure(error.what());
    }
    _exit(0);
}

// A side that is gone shows at the next receive.
void send_packet(int socket, const std::string& packet) {
    send(socket, packet.data(), std::min(packet.size(), kLongestMessage), MSG_NOSIGNAL);
}

} // namespace

void check_system(bool succeeded, const std::string& action) {
    if (!succeeded) {
        throw std::system_error(errno, std::generic_category(), "cannot " + action);
    }
}

void Channel::send(const std::string& message) const {
    send_packet(socket_, kAnswer + message);
}

void Channel::send_failure(const std::string& reason) const {
    send_packet(socket_, kFailure + reason);
}

std::string Channel::receive(int patience_seconds) const {
    pollfd watched{socket_, POLLIN, 0};
    if (poll(&watched, 1, patience_seconds * 1000) != 1) {
        throw std::runtime_error("no answer in " + std::to_string(patience_seconds) + " seconds");
    }
    std::string packet(kLongestMessage, '\0');
    const ssize_t length = recv(socket_, packet.data(), packet.size(), 0);
    if (length <= 0) {
        throw std::runtime_error("the process that was trying it died");
    }
    std::string message = packet.substr(1, static_cast<size_t>(length) - 1);
    if (packet.front() == kFailure) {
        throw std::runtime_error(message);
    }
    return message;
}

void Channel::reset(int socket) {
    if (const int previous = std::exchange(socket_, socket); previous >= 0) {
        // Other children have copies of this end.
        shutdown(previous, SHUT_RDWR);
        close(previous);
    }
}

Child::Child(const std::function<void(Channel&)>& work) {
    int sockets[2] = {};
    check_system(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) == 0,
                 "make a pair of sockets");
    channel_.reset(sockets[0]);
    process_ = fork();
    if (process_ == 0) {
        serve(sockets[1], work);
    }
    close(sockets[1]);
    check_system(process_ > 0, "start a process");
}

Child::~Child() {
    constexpr int kPolls = 400;
    constexpr unsigned kPauseUs = 5000;
    channel_.reset();
    for (int polls = 0; polls < 2 * kPolls && waitpid(process_, nullptr, WNOHANG) == 0; ++polls) {
        if (polls == kPolls) {
            kill(process_, SIGKILL);
        }
        usleep(kPauseUs);
    }
}

std::string ask_child(const std::function<std::string()>& work) {
    const Child child([&](Channel& parent) { parent.send(work()); });
    return child.channel().receive();
}

} // namespace umf::tool
