#include "support/process.hpp"

#include "support/system.hpp"

#include <windows.h>

#include <io.h>

#include <array>
#include <cstdlib>
#include <utility>

namespace umf::test {
namespace {

HANDLE as_handle(intptr_t value) {
    return reinterpret_cast<HANDLE>(value);
}

intptr_t duplicate(HANDLE handle) {
    HANDLE copy = nullptr;
    EXPECT_TRUE(DuplicateHandle(GetCurrentProcess(), handle, GetCurrentProcess(), &copy, 0, FALSE,
                                DUPLICATE_SAME_ACCESS));
    return reinterpret_cast<intptr_t>(copy);
}

/// Sets the variables, and gives the values that they had; an empty one means none.
Environment exchange_environment(const Environment& variables) {
    Environment previous;
    for (const auto& [name, value] : variables) {
        const char* old = std::getenv(name.c_str());
        previous[name] = old != nullptr ? old : "";
        set_environment(name.c_str(), value.c_str());
    }
    return previous;
}

} // namespace

bool in_private_wine() {
    return std::getenv("UMF_PRIVATE_WINE") != nullptr;
}

Channel::~Channel() {
    CloseHandle(as_handle(input_));
    close_output();
}

std::unique_ptr<Channel> Channel::from_standard_streams() {
    std::fflush(stdout);
    auto channel = std::make_unique<Channel>(duplicate(GetStdHandle(STD_INPUT_HANDLE)),
                                             duplicate(GetStdHandle(STD_OUTPUT_HANDLE)));
    _dup2(_fileno(stderr), _fileno(stdout));
    return channel;
}

bool Channel::write_line(const std::string& line) const {
    const std::string text = line + "\n";
    DWORD written = 0;
    return WriteFile(as_handle(output_), text.data(), static_cast<DWORD>(text.size()), &written,
                     nullptr) &&
           written == text.size();
}

void Channel::close_output() {
    if (output_ != -1) {
        CloseHandle(as_handle(std::exchange(output_, -1)));
    }
}

bool Channel::read_more(std::chrono::seconds limit) {
    const auto read_would_return = [this] {
        DWORD available = 0;
        return !PeekNamedPipe(as_handle(input_), nullptr, 0, nullptr, &available, nullptr) ||
               available > 0;
    };
    std::array<char, 16384> buffer{};
    DWORD count = 0;
    if (!eventually(read_would_return, limit) ||
        !ReadFile(as_handle(input_), buffer.data(), buffer.size(), &count, nullptr)) {
        return false;
    }
    unread_.append(buffer.data(), count);
    return count > 0;
}

std::unique_ptr<Process> Process::start(const std::vector<std::string>& command,
                                        const ProcessOptions& options) {
    if (options.private_namespaces && !in_private_wine()) {
        return nullptr;
    }
    std::string line;
    for (const std::string& word : command) {
        line += "\"" + word + "\" ";
    }
    STARTUPINFOA startup{};
    startup.cb = sizeof startup;
    startup.dwFlags = STARTF_USESTDHANDLES;
    HANDLE to_child = nullptr;
    HANDLE from_child = nullptr;
    EXPECT_TRUE(CreatePipe(&startup.hStdInput, &to_child, nullptr, 65536));
    EXPECT_TRUE(CreatePipe(&from_child, &startup.hStdOutput, nullptr, 65536));
    startup.hStdError =
        options.capture_errors ? startup.hStdOutput : GetStdHandle(STD_ERROR_HANDLE);
    for (HANDLE stream : {startup.hStdInput, startup.hStdOutput, startup.hStdError}) {
        SetHandleInformation(stream, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    }
    const Environment previous = exchange_environment(options.environment);
    PROCESS_INFORMATION child{};
    const BOOL started = CreateProcessA(nullptr, line.data(), nullptr, nullptr, TRUE, 0, nullptr,
                                        nullptr, &startup, &child);
    exchange_environment(previous);
    CloseHandle(startup.hStdInput);
    CloseHandle(startup.hStdOutput);
    if (!started) {
        CloseHandle(to_child);
        CloseHandle(from_child);
        return nullptr;
    }
    CloseHandle(child.hThread);
    return std::make_unique<Process>(child.dwProcessId, reinterpret_cast<intptr_t>(child.hProcess),
                                     reinterpret_cast<intptr_t>(from_child),
                                     reinterpret_cast<intptr_t>(to_child));
}

int Process::wait(std::chrono::seconds limit) {
    const auto milliseconds = static_cast<DWORD>(limit.count() * 1000);
    if (!status_ && WaitForSingleObject(as_handle(handle_), milliseconds) == WAIT_OBJECT_0) {
        DWORD code = 1;
        GetExitCodeProcess(as_handle(handle_), &code);
        CloseHandle(as_handle(handle_));
        status_ = static_cast<int>(code);
    }
    kill();
    return status_.value_or(kKilled);
}

void Process::kill() {
    if (!status_) {
        TerminateProcess(as_handle(handle_), 1);
        WaitForSingleObject(as_handle(handle_), INFINITE);
        CloseHandle(as_handle(handle_));
        status_ = kKilled;
    }
}

} // namespace umf::test
