// Child processes that run this test program again. Every wait has a time limit.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace umf::test {

using Environment = std::map<std::string, std::string>;

inline constexpr std::chrono::seconds kPatience{120};
inline constexpr int kSkipStatus = 77;

/// Lines of text to and from another process. Owns the two descriptors, or handles on Windows.
class Channel {
public:
    Channel(intptr_t input, intptr_t output) : input_(input), output_(output) {}
    Channel(const Channel&) = delete;
    Channel& operator=(const Channel&) = delete;
    ~Channel();

    /// Takes over standard input and output. What the process prints goes to standard error.
    static std::unique_ptr<Channel> from_standard_streams();

    bool write_line(const std::string& line) const;
    /// Nothing at the end of the input, or once the time is up.
    std::optional<std::string> read_line(std::chrono::seconds limit = kPatience);
    void close_output();

private:
    bool read_more(std::chrono::seconds limit);

    intptr_t input_;
    intptr_t output_;
    std::string unread_;
};

struct ProcessOptions {
    /// Added to this process's environment.
    Environment environment = {};
    /// New PID, mount and network namespaces, with a /proc and a /dev/shm of their own. A test that
    /// damages handles or reuses process ids can reach no stranger from there.
    bool private_namespaces = false;
    /// Standard error goes to the channel too.
    bool capture_errors = false;
    /// For the process and for each line of its output.
    std::chrono::seconds time_limit = kPatience;
    /// For ran_in_new_process(): print the output of a test that passes, too.
    bool shows_output = false;
};

/// A child whose standard input and output are a channel. It is killed with its owner.
class Process {
public:
    static constexpr int kKilled = -1;

    /// Null if the system refuses the process or its namespaces.
    static std::unique_ptr<Process> start(const std::vector<std::string>& command,
                                          const ProcessOptions& options = {});

    Process(uint32_t id, intptr_t handle, intptr_t input, intptr_t output)
        : id_(id), handle_(handle), channel_(input, output) {}
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process() { kill(); }

    uint32_t id() const { return id_; }
    Channel& channel() { return channel_; }
    /// The exit status; kKilled after a signal, or if the process outlasted the limit.
    int wait(std::chrono::seconds limit = kPatience);
    /// Ends the process with no chance to clean up, and returns once it is gone.
    void kill();

private:
    uint32_t id_;
    intptr_t handle_;
    Channel channel_;
    std::optional<int> status_;
};

/// Starts this program for the running test alone. There, `role()` gives `role`.
std::unique_ptr<Process> start_current_test(const std::string& role, ProcessOptions options = {});
std::string role();

/// Moves the running test to a new process, for a test that needs an environment, namespaces or
/// the library's global state to itself. Begin with `if (ran_in_new_process()) { return; }`: it is
/// false in the new process, and true here, with that process's outcome as the test's.
bool ran_in_new_process(const ProcessOptions& options = {});

/// On Windows: whether this runs under scripts/with-wine, whose namespaces are private as a whole.
bool in_private_wine();

/// Polls until the condition holds; false if it doesn't within the limit.
bool eventually(const std::function<bool()>& condition,
                std::chrono::seconds limit = std::chrono::seconds(20));

} // namespace umf::test
