// How much memory the stream-ordered pool holds.
#include "cuda/stream_pool_rig.hpp"
#include "support/handle.hpp"

#include <umf/ext/error.h>

namespace umf::test {
namespace {

class CudaStreamMemory : public StreamPoolTest {
protected:
    std::vector<void*> allocate_many(size_t count, size_t size, CUstream stream) {
        std::vector<void*> blocks(count);
        std::generate(blocks.begin(), blocks.end(), [&] { return allocate(size, stream); });
        return blocks;
    }
};

TEST_F(CudaStreamMemory, StreamsInTurnNeedNoMoreThanOne) {
    const SharedWord gate;
    const std::array<Stream, 4> streams;
    streams[0].stall(gate);
    for (size_t turn = 0; turn < 12; ++turn) {
        const Stream& stream = streams.at(turn % streams.size());
        for (void* block : allocate_many(12 / (1 + turn % 3), 8 * kMiB * (1 + turn % 3), stream)) {
            EXPECT_OK(free(block, stream));
        }
    }
    EXPECT_EQ(stats().peak_reserved_bytes, 96 * kMiB);
    gate.set(1);
}

TEST_F(CudaStreamMemory, FreeChunksMoveToWhereTheyAreNeededEvenUnderQueuedWork) {
    constexpr size_t kSize = 4 * kMiB;
    for (const bool busy : {false, true}) {
        start(make_virtual_provider());
        const SharedWord gate;
        const SharedWord damaged;
        const SharedWord ran;
        const Stream stream;
        const auto blocks = allocate_many(16, kSize, stream);
        gate.set(busy ? 0 : 1);
        stream.stall(gate);
        stream.fill(ran.address(), 4, 1);
        for (uint32_t index = 0; index < blocks.size(); ++index) {
            stream.fill(blocks[index], kSize, index);
            if (index % 2 == 0) {
                stream.count_other(blocks[index], kSize, index, damaged);
                EXPECT_OK(free(blocks[index], stream));
            }
        }
        if (!busy) {
            stream.finish();
        }
        const size_t free_before = stats().device_free_bytes;
        void* large = allocate(8 * kSize, stream);
        EXPECT_EQ(mapped_bytes(provider_), 16 * kSize);
        if (rig_.test_driver() != nullptr) {
            EXPECT_EQ(stats().device_free_bytes, free_before);
        }
        EXPECT_EQ(ran.get(), busy ? 0U : 1U);
        stream.fill(large, 8 * kSize, 99);
        gate.set(1);
        stream.finish();
        trim();
        stream.count_other(large, 8 * kSize, 99, damaged);
        for (uint32_t index = 1; index < blocks.size(); index += 2) {
            stream.count_other(blocks[index], kSize, index, damaged);
        }
        stream.finish();
        EXPECT_EQ(damaged.get(), 0U);
    }
}

TEST_F(CudaStreamMemory, AfterATrimItHoldsLittleMoreThanItsLiveBlocksExportedOrNot) {
    const Stream stream;
    for (const size_t size : {kMiB, 3 * kMiB, 20 * kMiB}) {
        start(make_virtual_provider());
        // Its large chunks are what the later blocks find.
        EXPECT_OK(free(allocate(640 * kMiB, stream), stream));
        stream.finish();
        const auto blocks = allocate_many(600 * kMiB / size, size, stream);
        for (size_t index = 0; index < blocks.size(); ++index) {
            EXPECT_OK(index % 10 != 0   ? free(blocks[index], stream)
                      : index % 20 == 0 ? try_export(blocks[index])
                                        : kOk);
        }
        trim();
        const auto figures = stats();
        const size_t around_each = std::max(kCudaPage, size / 2);
        EXPECT_LE(mapped_bytes(provider_), figures.live_bytes + figures.live_blocks * around_each)
            << size;
    }
}

TEST_F(CudaStreamMemory, WhatCantFitIsRefusedWithNoWaitAndWithTheFigures) {
    const SharedWord gate;
    const SharedWord ran;
    const Stream stream;
    allocate(4 * kMiB, stream);
    stream.stall(gate);
    stream.fill(ran.address(), 4, 1);
    EXPECT_OK(free(allocate(8 * kMiB, stream), stream));
    const Current current;
    size_t unused = 0;
    size_t total = 0;
    EXPECT_CU(cuMemGetInfo(&unused, &total));
    const size_t size = (total / kCudaPage + 16) * kCudaPage;
    const TestDriver* driver = rig_.test_driver();
    const size_t created = driver != nullptr ? driver->calls("cuMemCreate") : 0;
    void* ptr = nullptr;
    const auto expect_the_figures = [&] {
        const std::string text = umfxLastErrorText();
        for (const std::string& part :
             {std::to_string(size) + " bytes were asked", std::to_string(4 * kMiB) + " live",
              std::to_string(12 * kMiB) + " reserved", std::string(" free")}) {
            EXPECT_NE(text.find(part), std::string::npos) << text;
        }
    };
    EXPECT_EQ(umfxCUDAStreamPoolMalloc(pool_.get(), size, stream, &ptr), kOom);
    expect_the_figures();
    EXPECT_EQ(umfPoolMalloc(plain_pool(), size), nullptr);
    expect_the_figures();
    EXPECT_EQ(umfMemoryProviderAlloc(provider_.get(), 2 * size, 0, &ptr), kOom);
    EXPECT_EQ(driver != nullptr ? driver->calls("cuMemCreate") : 0, created);
    EXPECT_EQ(ran.get(), 0U);
    EXPECT_EQ(stats().refusals, 1U);
    gate.set(1);
}

TEST_F(CudaStreamMemory, AFullDeviceGivesSmallBlocksWhatLargeOnesHadAndBack) {
    if (rig_.test_driver() == nullptr) {
        GTEST_SKIP() << "needs the test driver's small device";
    }
    const Capacity capacity(64 * kMiB);
    const SharedWord never;
    const Stream stream;
    for (const size_t size : {32 * kMiB, 64 * kKiB, 16 * kMiB, kMiB, 64 * kMiB}) {
        const auto blocks = allocate_many(64 * kMiB / size, size, stream);
        stream.stall(never, std::chrono::milliseconds(20));
        for (void* block : blocks) {
            EXPECT_OK(free(block, stream));
        }
    }
}

TEST_F(CudaStreamMemory, JoiningThePiecesOfManyBusyStreamsTakesAFewCallsForEach) {
    if (rig_.test_driver() == nullptr) {
        GTEST_SKIP() << "needs the test driver's counts";
    }
    constexpr size_t kStreams = 128;
    const SharedWord gate;
    const std::array<Stream, kStreams> streams;
    std::vector<void*> blocks;
    for (const Stream& stream : streams) {
        blocks.push_back(allocate(kCudaPage, stream));
        stream.stall(gate);
    }
    for (size_t index = 0; index < kStreams; ++index) {
        EXPECT_OK(free(blocks[index], streams.at(index)));
    }
    const size_t before = rig_.test_driver()->calls("cuEventQuery");
    allocate(kStreams * kCudaPage, streams[0]);
    EXPECT_LT(rig_.test_driver()->calls("cuEventQuery") - before, 40 * kStreams);
    EXPECT_EQ(stats().reserved_bytes, kStreams * kCudaPage);
    gate.set(1);
}

TEST_F(CudaStreamMemory, APatternThatRepeatsSoonStopsCallingTheDriverForMemory) {
    if (rig_.test_driver() == nullptr) {
        GTEST_SKIP() << "needs the test driver's counts";
    }
    const Stream stream;
    const auto maps_in_a_round = [&] {
        const size_t before = rig_.test_driver()->calls("cuMemMap");
        for (const size_t size : {kMiB, 64 * kMiB}) {
            for (void* block : allocate_many(256 * kMiB / size, size, stream)) {
                EXPECT_OK(free(block, stream));
            }
        }
        return rig_.test_driver()->calls("cuMemMap") - before;
    };
    size_t rounds = 0;
    for (; rounds < 200 && maps_in_a_round() != 0; ++rounds) {
    }
    EXPECT_LT(rounds, 200U);
}

} // namespace
} // namespace umf::test
