// Threads with streams of their own, in one stream-ordered pool.
#include "cuda/stream_pool_rig.hpp"
#include "support/threads.hpp"

#include <array>
#include <random>

namespace umf::test {
namespace {

using CudaStreamThreads = StreamPoolTest;

TEST_F(CudaStreamThreads, OnceTheyHaveCollidedTheyStopWaitingForEachOther) {
    const TestDriver* driver = rig_.test_driver();
    if (driver == nullptr) {
        GTEST_SKIP() << "needs the test driver, to hold a thread inside a call";
    }
    const Stream slow;
    const Stream quick;
    const auto step = [this](const Stream& stream) {
        EXPECT_OK(free(allocate(4096, stream), stream));
    };
    allocate(4096, slow);
    allocate(4096, quick);
    step(slow);
    step(quick);
    // A young stream's free records an event, under its lock.
    const auto overlaps = [&] {
        return driver->overlaps(
            "cuEventRecord", [&] { step(slow); }, [&] { step(quick); },
            std::chrono::milliseconds(100));
    };
    int collisions = 0;
    while (collisions < 100 && !overlaps()) {
        ++collisions;
    }
    EXPECT_LT(collisions, 100);
    EXPECT_EQ(stats().live_blocks, 2U);
}

TEST_F(CudaStreamThreads, TheFiguresAddUpAndNothingIsDamagedBesideTrims) {
    constexpr size_t kThreads = 6;
    constexpr size_t kSteps = 3000;
    constexpr size_t kSlots = 16;
    constexpr size_t kLargest = 8 * kKiB;
    const SharedWord damaged;
    const std::array<Stream, kThreads - 1> streams;
    on_threads(kThreads, [&](size_t thread) {
        const Stream& stream = streams.at(thread % streams.size());
        std::minstd_rand random(static_cast<unsigned>(thread) + 1);
        std::array<void*, kSlots> blocks{};
        for (size_t step = 0; step < kSteps; ++step) {
            const size_t slot = step < kSlots ? step : random() % kSlots;
            void*& block = blocks.at(slot);
            const auto value = static_cast<uint32_t>(thread * kSlots + slot);
            if (block != nullptr) {
                stream.count_other(block, 512, value, damaged);
            }
            EXPECT_OK(free(block, stream));
            block = allocate(kLargest >> (random() % 4), stream);
            stream.fill(block, 512, value);
            if (random() % 1000 == 0) {
                trim();
            }
        }
        EXPECT_OK(free(blocks[0], stream));
    });
    trim();
    const auto figures = stats();
    EXPECT_EQ(damaged.get(), 0U);
    EXPECT_EQ(figures.allocations, kThreads * kSteps);
    EXPECT_EQ(figures.live_blocks, kThreads * (kSlots - 1));
    EXPECT_GT(figures.peak_live_bytes, figures.live_bytes);
    EXPECT_LE(figures.peak_live_bytes, kThreads * kSlots * kLargest);
}

} // namespace
} // namespace umf::test
