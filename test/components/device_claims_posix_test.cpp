// Who may use which pages of a DAX device. The claims are locks alone, so any object can stand in.
#include "provider/host/device_claims.hpp"
#include "utils/os/shared_object.hpp"

#include <gtest/gtest.h>

#include <unistd.h>

#include <array>
#include <random>

namespace umf {
namespace {

constexpr size_t kPage = 2 * kMiB;
constexpr size_t kPages = 16;

using Choice = DeviceClaims::OwnMappedPages;
using Obstacle = std::optional<uint64_t>;
constexpr Obstacle kGranted;

Range pages(size_t first, size_t count) {
    return {first * kPage, count * kPage};
}

class Claims : public testing::Test {
protected:
    void SetUp() override {
        ASSERT_EQ(os::create_anonymous_object("device").store(&device_), kOk);
        ASSERT_EQ(ours_.start(device_, kPages * kPage, kPage), kOk);
        ASSERT_EQ(rival_.start(device_, kPages * kPage, kPage), kOk);
    }

    static Obstacle claim(DeviceClaims& claims, Range range, Choice choice = Choice::Avoid) {
        auto obstacle = claims.claim(range, choice);
        EXPECT_EQ(obstacle.code(), kOk);
        return obstacle.value_or(kGranted);
    }

    /// Stands for a consumer's mapping for as long as the result lives.
    os::Handle map_as_consumer(Range range) {
        os::Handle opening;
        EXPECT_EQ(os::reopen(device_).store(&opening), kOk);
        EXPECT_TRUE(
            os::try_lock(opening, {os::kUserLocks + range.base, range.size}, os::LockKind::Shared)
                .value_or(false));
        return opening;
    }

    os::Handle device_;
    DeviceClaims ours_;
    DeviceClaims rival_;
};

TEST_F(Claims, ARefusalTellsWhereTheRivalsPagesEnd) {
    ASSERT_EQ(claim(ours_, pages(2, 3)), kGranted);
    EXPECT_EQ(claim(rival_, pages(0, 3)), 5 * kPage);
    EXPECT_EQ(claim(rival_, pages(4, 4)), 5 * kPage);
    EXPECT_EQ(claim(ours_, pages(0, 2)), kGranted) << "a refused claim kept some pages";
    EXPECT_EQ(claim(rival_, pages(5, 3)), kGranted);
}

TEST_F(Claims, EndWithTheirOwner) {
    {
        DeviceClaims passing;
        ASSERT_EQ(passing.start(device_, kPages * kPage, kPage), kOk);
        ASSERT_EQ(claim(passing, pages(0, kPages)), kGranted);
        EXPECT_EQ(claim(ours_, pages(0, 1)), kPages * kPage);
    }
    EXPECT_EQ(claim(ours_, pages(0, kPages)), kGranted);
}

TEST_F(Claims, OutlastTheirDescriptor) {
    const int number = dup(STDERR_FILENO);
    close(number);
    DeviceClaims robbed;
    ASSERT_EQ(robbed.start(device_, kPages * kPage, kPage), kOk);
    ASSERT_EQ(claim(robbed, pages(0, 2)), kGranted);
    ASSERT_EQ(close(number), 0);
    EXPECT_EQ(claim(rival_, pages(0, 1)), 2 * kPage);
    EXPECT_EQ(robbed.claim(pages(4, 1), Choice::Avoid).code(), kOutOfResources);
    EXPECT_EQ(robbed.release(pages(0, 2)), kOk);
}

TEST_F(Claims, PagesThatAConsumerKeepsFromAGoneOwnerAreNobodys) {
    os::Handle mapping = map_as_consumer(pages(3, 2));
    EXPECT_EQ(claim(ours_, pages(0, 4), Choice::Avoid), 5 * kPage);
    EXPECT_EQ(claim(ours_, pages(0, 4), Choice::Reuse), 5 * kPage);
    mapping = {};
    EXPECT_EQ(claim(ours_, pages(0, 4)), kGranted);
}

TEST_F(Claims, ReleasedPagesThatAreMappedMayGoOnlyToTheirOwner) {
    ASSERT_EQ(claim(ours_, pages(0, 2)), kGranted);
    const os::Handle mapping = map_as_consumer(pages(0, 2));
    ASSERT_EQ(ours_.release(pages(0, 2)), kOk);
    EXPECT_EQ(claim(rival_, pages(0, 2), Choice::Reuse), 2 * kPage);
    EXPECT_EQ(claim(ours_, pages(0, 2), Choice::Avoid), 2 * kPage);
    EXPECT_EQ(claim(ours_, pages(0, 3), Choice::Reuse), kGranted);
}

TEST_F(Claims, ALaterReleaseLetsGoOfPagesThatAreNoLongerMapped) {
    ASSERT_EQ(claim(ours_, pages(0, 6)), kGranted);
    os::Handle mapping = map_as_consumer(pages(0, 2));
    ASSERT_EQ(ours_.release(pages(0, 2)), kOk);
    mapping = {};
    EXPECT_NE(claim(rival_, pages(0, 2)), kGranted);
    ASSERT_EQ(ours_.release(pages(4, 2)), kOk);
    EXPECT_EQ(claim(rival_, pages(0, 2)), kGranted);
    EXPECT_EQ(claim(rival_, pages(4, 2)), kGranted);
    EXPECT_EQ(claim(rival_, pages(2, 2)), 4 * kPage) << "the pages between are still in use";
}

TEST_F(Claims, TwoProvidersAgreeWithAListOfOwners) {
    std::array<DeviceClaims*, kPages> owners{};
    std::mt19937 random(1);
    for (int round = 0; round < 2000; ++round) {
        DeviceClaims& claims = random() % 2 == 0 ? ours_ : rival_;
        const size_t first = random() % kPages;
        const size_t count = 1 + random() % std::min<size_t>(3, kPages - first);
        const std::span span(&owners.at(first), count);
        const auto own = static_cast<size_t>(std::count(span.begin(), span.end(), &claims));
        const auto vacant = static_cast<size_t>(std::count(span.begin(), span.end(), nullptr));
        if (own == count) {
            ASSERT_EQ(claims.release(pages(first, count)), kOk);
            std::fill(span.begin(), span.end(), nullptr);
        } else if (vacant == count) {
            ASSERT_EQ(claim(claims, pages(first, count)), kGranted) << "round " << round;
            std::fill(span.begin(), span.end(), &claims);
        } else if (own == 0) {
            ASSERT_GT(claim(claims, pages(first, count)), first * kPage) << "round " << round;
        }
    }
}

} // namespace
} // namespace umf
