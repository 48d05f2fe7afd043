#include "support/process.hpp"

#include "support/system.hpp"

#include <cstdlib>
#include <iostream>
#include <thread>

namespace umf::test {
namespace {

constexpr const char* kRoleVariable = "UMF_TEST_ROLE";

void run_and_adopt_outcome(ProcessOptions options) {
    options.capture_errors = true;
    const std::unique_ptr<Process> child = start_current_test("test", options);
    if (!child && options.private_namespaces) {
        GTEST_SKIP() << "this system gives the test no private namespaces";
    }
    ASSERT_TRUE(child) << "cannot start " << program_path();
    std::string output;
    while (const auto line = child->channel().read_line(options.time_limit)) {
        output += "  | " + *line + "\n";
    }
    const int status = child->wait(options.time_limit);
    if (status == kSkipStatus) {
        GTEST_SKIP() << output;
    }
    ASSERT_EQ(status, 0) << output;
    ASSERT_NE(output.find("[  PASSED  ] 1 test"), std::string::npos) << output;
    if (options.shows_output) {
        std::cout << output;
    }
}

} // namespace

std::optional<std::string> Channel::read_line(std::chrono::seconds limit) {
    size_t end = 0;
    while ((end = unread_.find('\n')) == std::string::npos) {
        if (!read_more(limit)) {
            return std::nullopt;
        }
    }
    std::string line = unread_.substr(0, end > 0 && unread_[end - 1] == '\r' ? end - 1 : end);
    unread_.erase(0, end + 1);
    return line;
}

std::unique_ptr<Process> start_current_test(const std::string& role, ProcessOptions options) {
    const testing::TestInfo* test = testing::UnitTest::GetInstance()->current_test_info();
    const std::string name = std::string(test->test_suite_name()) + "." + test->name();
    options.environment[kRoleVariable] = role;
    std::vector<std::string> command = {UMF_TEST_EMULATOR};
    command.insert(command.end(), {program_path(), "--gtest_filter=" + name, "--gtest_repeat=1",
                                   "--gtest_brief=1", "--gtest_color=no", "--gtest_output="});
    return Process::start(command, options);
}

std::string role() {
    const char* value = std::getenv(kRoleVariable);
    return value != nullptr ? value : "";
}

bool ran_in_new_process(const ProcessOptions& options) {
    if (!role().empty()) {
        return false;
    }
    run_and_adopt_outcome(options);
    return true;
}

bool eventually(const std::function<bool()>& condition, std::chrono::seconds limit) {
    const auto deadline = std::chrono::steady_clock::now() + limit;
    while (!condition()) {
        if (std::chrono::steady_clock::now() > deadline) {
            return false;
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return true;
}

} // namespace umf::test
