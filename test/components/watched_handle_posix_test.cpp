#include "utils/os/file.hpp"
#include "utils/os/shared_object.hpp"

#include <gtest/gtest.h>

#include <fcntl.h>
#include <unistd.h>

namespace umf {
namespace {

int number_of(const os::Handle& handle) {
    return static_cast<int>(handle.native());
}

os::Handle new_object() {
    return std::move(*os::create_anonymous_object("test"));
}

TEST(WatchedHandle, ClosesWhatIsStillItsOwnAfterAMove) {
    os::WatchedHandle first(new_object());
    const int number = number_of(first.get());
    os::WatchedHandle second(std::move(first));
    EXPECT_EQ(number_of(second.get()), number);
    EXPECT_EQ(second.check(), kOk);
    second = {};
    EXPECT_EQ(fcntl(number, F_GETFD), -1);
}

TEST(WatchedHandle, IsLostOnceClosed) {
    os::WatchedHandle watched(new_object());
    close(number_of(watched.get()));
    EXPECT_TRUE(watched.lost());
    EXPECT_EQ(watched.check(), kOutOfResources);
    EXPECT_NE(os::resize_object(watched.get(), 1), kOk);
    EXPECT_EQ(watched.close(), kOk);
}

TEST(WatchedHandle, LeavesTheProgramsOpeningOfTheSameFileAlone) {
    os::WatchedHandle watched(new_object());
    const int number = number_of(watched.get());
    auto programs = os::reopen(watched.get());
    const os::Handle replacement(dup3(number_of(*programs), number, O_CLOEXEC));
    EXPECT_FALSE(watched.get());
    watched.reset({});
    EXPECT_NE(fcntl(number, F_GETFD), -1);
}

TEST(WatchedHandle, LeavesItsNumberToTheNextOwner) {
    os::WatchedHandle first(new_object());
    const int number = number_of(first.get());
    auto again = os::reopen(first.get());
    const os::WatchedHandle second(os::Handle(dup2(number_of(*again), number)));
    EXPECT_TRUE(first.lost());
    first.reset({});
    EXPECT_EQ(number_of(second.get()), number);
}

TEST(WatchedHandle, StaysClearOfTheStandardStreams) {
    const os::Handle input(dup(STDIN_FILENO));
    close(STDIN_FILENO);
    const os::WatchedHandle watched(new_object());
    EXPECT_GT(number_of(watched.get()), STDERR_FILENO);
    EXPECT_EQ(fcntl(STDIN_FILENO, F_GETFD), -1);
    dup2(number_of(input), STDIN_FILENO);
}

} // namespace
} // namespace umf
