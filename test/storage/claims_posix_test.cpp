#include "claims.hpp"
#include "support/handle.hpp"
#include "support/posix.hpp"

#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include <linux/magic.h>

namespace umf::test {
namespace {

TEST(ClaimsAfterACrash, WaitForTheOwnerToDieAndTheReleaseForItsPeers) {
    const TemporaryFile file;
    const auto owner = start_forked([&](Channel& parent) {
        const Life life(make_file_provider(file.path()));
        void* root = life.claim(0, 100);
        fill_pattern(root, 100, 0);
        const HandleBytes handle = export_handle(life.claim(kMiB, 100));
        std::string digits;
        for (const unsigned char byte : handle) {
            digits += {static_cast<char>('a' + byte / 16), static_cast<char>('a' + byte % 16)};
        }
        parent.write_line(digits);
        parent.read_line();
    });
    const std::string digits = owner->channel().read_line().value_or("");
    HandleBytes handle;
    for (size_t index = 0; index < digits.size(); index += 2) {
        handle.push_back(
            static_cast<unsigned char>((digits[index] - 'a') * 16 + (digits[index + 1] - 'a')));
    }
    const Life life(make_file_provider(file.path()));
    void* opened = must_open(life.pool, handle);
    EXPECT_EQ(life.try_claim(0, 100), kResources);
    EXPECT_EQ(life.release(), kResources);
    owner->kill();
    EXPECT_TRUE(life.finds(0, 100));
    EXPECT_EQ(life.release(), kResources);
    EXPECT_OK(umfCloseIPCHandle(opened));
    EXPECT_OK(umfxIPCTrim());
    EXPECT_OK(life.release());
}

TEST(ClaimsAfterAFork, AChildLeavesThemAlone) {
    const TemporaryFile file;
    file.append(std::string(4 * kMiB, 'x'));
    std::optional<Life> life(make_file_provider(file.path()));
    void* block = life->claim(0, 3 * kMiB);
    EXPECT_TRUE(passes_in_forked_child([&] {
        EXPECT_EQ(life->try_claim(3 * kMiB, 100), kUnsupported);
        EXPECT_EQ(life->release(), kUnsupported);
        EXPECT_OK(umfFree(block));
        EXPECT_EQ(umfPoolMalloc(life->pool.get(), 100), nullptr);
        life.reset();
    }));
    EXPECT_EQ(file.read(), std::string(4 * kMiB, 'x'));
}

// What each kind of mapping needs shows in whether it does without msync.
umf_result_t persist_without_msync(const Life& life) {
    void* block = life.claim(0, 10000);
    EXPECT_OK(umfxPoolPersist(life.pool.get(), offset_by(block, 77), 9000));
    EXPECT_TRUE(refuse_system_calls({SYS_msync}, EIO));
    return umfxPoolPersist(life.pool.get(), offset_by(block, 77), 9000);
}

TEST(Persist, WritesAFileBackAndReportsAFailure) {
    const TemporaryFile file;
    if (!ran_in_new_process()) {
        EXPECT_EQ(persist_without_msync(Life(make_file_provider(file.path()))), kUnknown);
    }
}

TEST(PrivateFile, TakesNoDisk) {
    const TemporaryFile file;
    const Life life(make_file_provider(file.path(), UMF_MEM_MAP_PRIVATE));
    if (struct statfs system{};
        statfs(file.path().c_str(), &system) == 0 && system.f_type == TMPFS_MAGIC) {
        GTEST_SKIP() << "the temporary folder is on no disk";
    }
    fill_pattern(umfPoolMalloc(life.pool.get(), 8 * kMiB), 8 * kMiB, 1);
    struct stat status {};
    ASSERT_EQ(stat(file.path().c_str(), &status), 0);
    EXPECT_EQ(status.st_blocks, 0);
}

class OnDaxClaims : public testing::Test {
protected:
    void SetUp() override {
        if (const std::string reason = devdax_kind().skip_reason() + fsdax_kind().skip_reason();
            !reason.empty()) {
            GTEST_SKIP() << reason;
        }
    }
};

TEST_F(OnDaxClaims, ADeviceHandsOutNothingBetweenTheFirstClaimAndTheRelease) {
    const uint64_t offset = Life(make_devdax_provider()).store(5000);
    const Life life(make_devdax_provider());
    std::optional<Life> other(make_devdax_provider());
    EXPECT_TRUE(life.finds(offset, 5000));
    EXPECT_EQ(life.try_claim(devdax_size() - 1, 2), kArg);
    EXPECT_EQ(other->try_claim(offset, 5000), kResources);
    EXPECT_EQ(umfPoolMalloc(life.pool.get(), 100), nullptr);
    EXPECT_EQ(life.release(), kResources);
    other.reset();
    EXPECT_OK(life.release());
    EXPECT_NE(umfPoolMalloc(life.pool.get(), devdax_size() - 2 * kMiB), nullptr);
    EXPECT_LT(life.store(100), 2 * kMiB);
}

TEST_F(OnDaxClaims, AFileIsFoundAgainAndBothPersistWithNoSystemCall) {
    const TemporaryFile file(fsdax_folder());
    EXPECT_TRUE(passes_in_forked_child([&] {
        const uint64_t offset = [&] {
            const Life first(make_file_provider(file.path()));
            first.claim(0, 10000);
            return first.store(3 * kMiB);
        }();
        const Life life(make_file_provider(file.path()));
        EXPECT_TRUE(life.finds(offset, 3 * kMiB));
        EXPECT_OK(persist_without_msync(life));
        EXPECT_OK(persist_without_msync(Life(make_devdax_provider())));
    }));
}

} // namespace
} // namespace umf::test
