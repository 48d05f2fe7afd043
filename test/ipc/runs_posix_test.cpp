// Windows that follow each other in their backing, which a consumer maps ahead.
#include "support/builtin.hpp"
#include "support/handle.hpp"
#include "support/pattern.hpp"
#include "support/posix.hpp"
#include "support/system.hpp"
#include "support/threads.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <thread>

namespace umf::test {
namespace {

constexpr size_t kWindow = 64 * kKiB;

size_t shared_bytes_mapped() {
    std::ifstream maps("/proc/self/maps");
    size_t bytes = 0;
    for (std::string line; std::getline(maps, line);) {
        if (line.find("/memfd:umf") != std::string::npos) {
            bytes += std::stoul(line.substr(line.find('-') + 1), nullptr, 16) -
                     std::stoul(line, nullptr, 16);
        }
    }
    return bytes;
}

class Runs : public testing::Test {
protected:
    struct Shared {
        HandleBytes handle;
        size_t size = 0;
        uint64_t seed = 0;
    };

    void TearDown() override { EXPECT_OK(umfxIPCTrim()); }

    void share(size_t count, size_t size) {
        for (; count != 0; --count) {
            void* block = umfPoolMalloc(pool_.get(), size);
            fill_pattern(block, size, shared_.size());
            shared_.push_back({export_handle(block), size, shared_.size()});
        }
    }

    static void* open_and_check(const Shared& block, unsigned flags = 0) {
        void* seen = nullptr;
        EXPECT_OK(umfxIPCOpen(block.handle.data(), block.handle.size(), flags, &seen, nullptr));
        EXPECT_TRUE(seen != nullptr && has_pattern(seen, block.size, block.seed)) << block.seed;
        return seen;
    }

    static void visit(const Shared& block) { EXPECT_OK(umfCloseIPCHandle(open_and_check(block))); }

    Provider provider_ = make_shared_os_provider();
    Pool pool_ = make_pool(umfProxyPoolOps(), provider_.get());
    std::vector<Shared> shared_;
};

TEST_F(Runs, ShowTheRightBytesInAnyOrderAndLeaveNothingMapped) {
    for (const size_t size : {kWindow, size_t{5000}, 3 * kMiB, 3 * kWindow, 2 * kMiB, kWindow}) {
        share(size < kMiB ? 20 : 4, size);
    }
    const size_t own = shared_bytes_mapped();
    std::mt19937 random(1);
    for (int round = 0; round < 4; ++round) {
        on_threads(1 + round % 2, [&](size_t) { std::ranges::for_each(shared_, visit); });
        EXPECT_LE(shared_bytes_mapped(), 3 * own);
        EXPECT_OK(umfxIPCTrim());
        EXPECT_EQ(shared_bytes_mapped(), own);
        for (int swaps = 0; swaps < 8; ++swaps) {
            std::swap(shared_[random() % shared_.size()], shared_[random() % shared_.size()]);
        }
    }
}

TEST_F(Runs, GiveEachWindowItsOwnProtectionAndLifetime) {
    share(12, kWindow);
    std::vector<void*> seen;
    for (const Shared& block : shared_) {
        const bool read_only = block.seed >= 6;
        seen.push_back(open_and_check(block, read_only ? UMFX_IPC_OPEN_READ_ONLY : 0));
        EXPECT_EQ(access_at(seen.back()), read_only ? Access::kRead : Access::kReadWrite);
    }
    for (size_t index = 0; index < seen.size(); ++index) {
        EXPECT_TRUE(has_pattern(seen[index], kWindow, index));
        EXPECT_OK(umfCloseIPCHandle(seen[index]));
        EXPECT_OK(umfxIPCTrim());
        EXPECT_EQ(access_at(seen[index]), Access::kNone);
    }
}

TEST_F(Runs, NeedNoDescriptorAndNoMappingCallOnceUnderWay) {
    if (kSanitized) {
        GTEST_SKIP() << "a sanitizer needs the calls that this refuses";
    }
    share(30, kWindow);
    EXPECT_TRUE(passes_in_forked_child([&] {
        // The 16th window is mapped with as many as came before it.
        std::for_each(shared_.begin(), shared_.begin() + 16, visit);
        ASSERT_TRUE(refuse_system_calls({SYS_mmap, SYS_fcntl, SYS_newfstatat, SYS_fstat}, EBADF));
        std::for_each(shared_.begin() + 16, shared_.end(), visit);
    }));
}

TEST_F(Runs, AreNotMappedAheadWhereAddressesAreLimitedOrPagesLocked) {
    if (kSanitized) {
        GTEST_SKIP() << "a sanitizer ignores mlockall";
    }
    share(16, kWindow);
    for (const bool locked : {false, true}) {
        EXPECT_TRUE(passes_in_forked_child([&] {
            const rlimit limit{rlim_t{1} << 46, rlim_t{1} << 46};
            ASSERT_EQ(locked ? mlockall(MCL_FUTURE) : setrlimit(RLIMIT_AS, &limit), 0);
            // Longer than a clock tick.
            std::this_thread::sleep_for(std::chrono::milliseconds(25));
            visit(shared_[0]);
            const size_t first = shared_bytes_mapped();
            std::for_each(shared_.begin() + 1, shared_.end(), visit);
            EXPECT_EQ(shared_bytes_mapped() - first, 15 * kWindow);
        }));
    }
}

TEST_F(Runs, GoOnWhenOurDescriptorsAreReplaced) {
    share(24, kWindow);
    EXPECT_TRUE(passes_in_forked_child([&] {
        for (const Shared& block : shared_) {
            visit(block);
            for (const auto& [number, link] : open_descriptors()) {
                if (link.starts_with("/memfd:umf")) {
                    dup2(STDERR_FILENO, number);
                }
            }
        }
    }));
}

TEST_F(Runs, ThreadsThatGrowOneBackingNeverCutItShort) {
    on_threads(4, [&](size_t thread) {
        for (size_t round = 0; round < rounds(400); ++round) {
            const size_t size = (1 + thread) * kWindow;
            void* block = umfPoolMalloc(pool_.get(), size);
            ASSERT_NE(block, nullptr);
            fill_pattern(offset_by(block, size - 8), 8, round);
            ASSERT_TRUE(has_pattern(offset_by(block, size - 8), 8, round));
        }
    });
}

} // namespace
} // namespace umf::test
