// Work in a child process, so that a driver that crashes or hangs costs only its own result.
#pragma once

#include <functional>
#include <string>

namespace umf::tool {

// One end of a pair of sockets, which it owns.
class Channel {
public:
    explicit Channel(int socket = -1) : socket_(socket) {}
    Channel(const Channel&) = delete;
    Channel& operator=(const Channel&) = delete;
    ~Channel() { reset(); }

    void send(const std::string& message) const;
    void send_failure(const std::string& reason) const;

    // Throws the other side's failure, and if that side ends or is silent for too long.
    std::string receive(int patience_seconds = 30) const;

    void reset(int socket = -1);

private:
    int socket_;
};

// An exception from `work` reaches the parent's next receive. The child ends with this object.
class Child {
public:
    explicit Child(const std::function<void(Channel& parent)>& work);
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;
    ~Child();

    const Channel& channel() const { return channel_; }

private:
    Channel channel_;
    int process_ = 0;
};

std::string ask_child(const std::function<std::string()>& work);

// Throws with errno's text unless `succeeded`.
void check_system(bool succeeded, const std::string& action);

} // namespace umf::tool
