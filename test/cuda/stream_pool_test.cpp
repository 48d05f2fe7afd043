// Stream-ordered allocation. A safety test runs twice: once as a program should, and once with the
// ordering taken out, where it must see the damage.
#include "cuda/stream_pool_rig.hpp"
#include "support/builtin.hpp"
#include "support/handle.hpp"
#include "support/threads.hpp"

#include <umf/ext/deferred.h>
#include <umf/ext/stats.h>

#include <deque>
#include <random>

namespace umf::test {
namespace {

using namespace std::chrono_literals;

enum class Ordering { kKept, kRemoved };

class CudaStreamPool : public StreamPoolTest {
protected:
    // A stalled reader has yet to check a block that its producer allocates again and overwrites.
    uint32_t words_damaged_under_a_reader(size_t size, Ordering ordering) {
        const SharedWord gate;
        const SharedWord damaged;
        const Stream producer;
        const Stream reader;
        void* block = allocate(size, producer);
        producer.fill(block, size, 1);
        producer.finish();
        reader.stall(gate, 200ms);
        reader.count_other(block, size, 1, damaged);
        EXPECT_OK(free(block, ordering == Ordering::kKept ? reader : producer));
        producer.fill(allocate(size, producer), size, 2);
        producer.finish();
        gate.set(1);
        reader.finish();
        return damaged.get();
    }

    // Blocks are filled on one stream, and checked and freed on another that lags behind.
    uint32_t words_damaged_in_traffic(Ordering ordering) {
        const SharedWord never;
        const SharedWord damaged;
        const std::array<Stream, 4> streams;
        const Current current;
        CUevent filled = nullptr;
        EXPECT_CU(cuEventCreate(&filled, CU_EVENT_DISABLE_TIMING));
        std::mt19937 random(1);
        for (uint32_t round = 0; round < 600; ++round) {
            const Stream& writer = streams.at(random() % streams.size());
            const Stream& reader = streams.at(random() % streams.size());
            const size_t size = size_t{512} << (random() % 4 * 3);
            void* block = allocate(size, writer);
            writer.fill(block, size, round);
            EXPECT_CU(cuEventRecord(filled, writer));
            EXPECT_CU(cuStreamWaitEvent(reader, filled, 0));
            if (round % 8 == 0) {
                reader.stall(never, 2ms);
            }
            reader.count_other(block, size, round, damaged);
            EXPECT_OK(free(block, ordering == Ordering::kKept ? reader : writer));
        }
        EXPECT_CU(cuCtxSynchronize());
        EXPECT_CU(cuEventDestroy(filled));
        return damaged.get();
    }
};

TEST_F(CudaStreamPool, ABlockIsReusedAtOnceOnItsOwnStream) {
    const SharedWord gate;
    const Stream stream;
    stream.stall(gate);
    for (const size_t size : {size_t{1}, size_t{5000}, 5 * kMiB}) {
        void* block = allocate(size, stream);
        EXPECT_EQ(address_of(block) % 512, 0U);
        EXPECT_OK(free(block, stream));
        EXPECT_EQ(allocate(size, stream), block);
    }
    gate.set(1);
    rig_.expect_thread_state_kept();
}

TEST_F(CudaStreamPool, ABlockFreedOnAnotherStreamWaitsForThatStream) {
    for (const size_t size : {4 * kKiB, 4 * kMiB}) {
        EXPECT_EQ(words_damaged_under_a_reader(size, Ordering::kKept), 0U);
        start(make_virtual_provider());
        EXPECT_EQ(words_damaged_under_a_reader(size, Ordering::kRemoved), size / 4);
    }
}

TEST_F(CudaStreamPool, TrafficBetweenStreamsDamagesNothing) {
    EXPECT_EQ(words_damaged_in_traffic(Ordering::kKept), 0U);
    EXPECT_GT(words_damaged_in_traffic(Ordering::kRemoved), 0U);
    start(rig_.make_provider(0, UMF_MEMORY_TYPE_DEVICE));
    EXPECT_EQ(words_damaged_in_traffic(Ordering::kKept), 0U);
}

TEST_F(CudaStreamPool, AnotherStreamTakesAFreedBlockInOrderAndNothingWaits) {
    for (const size_t size : {kMiB, 40 * kMiB}) {
        start(make_virtual_provider());
        const SharedWord gate;
        const SharedWord damaged;
        const SharedWord ran;
        void* block = nullptr;
        {
            const Stream first;
            block = allocate(size, first);
            first.fill(block, size, 1);
            first.stall(gate);
            first.count_other(block, size, 1, damaged);
            first.fill(ran.address(), 4, 1);
            EXPECT_OK(free(block, first));
        }
        const size_t before = mapped_bytes(provider_);
        // The driver may well give this stream the destroyed one's handle.
        const Stream second;
        EXPECT_EQ(allocate(size, second), block);
        second.fill(block, size, 2);
        EXPECT_EQ(mapped_bytes(provider_), before);
        EXPECT_EQ(ran.get(), 0U);
        gate.set(1);
        second.finish();
        EXPECT_EQ(ran.get(), 1U);
        EXPECT_EQ(damaged.get(), 0U);
    }
}

TEST_F(CudaStreamPool, ALoneStreamStopsRecordingEventsAndStillHandsOverSafely) {
    const SharedWord never;
    const SharedWord damaged;
    const Stream first;
    const Stream second;
    allocate(2 * kMiB, first);
    for (int round = 0; round < 20000; ++round) {
        EXPECT_OK(free(allocate(8 * kMiB, first), first));
    }
    const TestDriver* driver = rig_.test_driver();
    const size_t records = driver != nullptr ? driver->calls("cuEventRecord") : 0;
    void* block = allocate(8 * kMiB, first);
    first.fill(block, 8 * kMiB, 1);
    first.stall(never, 50ms);
    first.count_other(block, 8 * kMiB, 1, damaged);
    EXPECT_OK(free(block, first));
    EXPECT_EQ(driver != nullptr ? driver->calls("cuEventRecord") : 0, records);
    second.fill(allocate(8 * kMiB, second), 8 * kMiB, 2);
    EXPECT_OK(free(allocate(8 * kMiB, first), first));
    EXPECT_EQ(allocate(8 * kMiB, second), block);
    second.fill(block, 8 * kMiB, 2);
    second.finish();
    EXPECT_EQ(damaged.get(), 0U);
}

TEST_F(CudaStreamPool, ARecordedStreamIsWaitedForByEveryKindOfFree) {
    const SharedWord never;
    const SharedWord damaged;
    const Stream own;
    const Stream other;
    for (const bool plain : {false, true}) {
        void* block = allocate(4 * kMiB, own);
        own.fill(block, 4 * kMiB, 1);
        own.finish();
        other.stall(never, 50ms);
        other.count_other(block, 4 * kMiB, 1, damaged);
        EXPECT_OK(umfxCUDAStreamPoolRecordStream(pool_.get(), offset_by(block, 8), other));
        EXPECT_OK(plain ? umfFree(block) : free(block, own));
        EXPECT_EQ(umfxCUDAStreamPoolRecordStream(pool_.get(), block, other), kArg);
        EXPECT_EQ(allocate(4 * kMiB, own), block);
        own.fill(block, 4 * kMiB, 2);
        own.finish();
    }
    other.finish();
    EXPECT_EQ(damaged.get(), 0U);
}

TEST_F(CudaStreamPool, ItIsAPoolLikeAnyOther) {
    const SharedWord gate;
    const Stream stream;
    umf_memory_pool_handle_t common = nullptr;
    ASSERT_OK(umfxCUDAStreamPoolGetPool(pool_.get(), &common));
    void* block = allocate(4 * kMiB, stream);
    EXPECT_EQ(pool_of(block), common);
    umfx_pool_stats_t figures{};
    EXPECT_OK(umfxPoolGetStats(common, &figures));
    EXPECT_EQ(figures.live_bytes, 4 * kMiB);
    stream.stall(gate);
    EXPECT_OK(free(block, stream));
    void* idle = umfPoolAlignedMalloc(common, 4 * kMiB, kMiB);
    EXPECT_NE(idle, block) << "the stream may still use that";
    EXPECT_EQ(address_of(idle) % kMiB, 0U);
    gate.set(1);
    EXPECT_OK(umfFree(idle));
    EXPECT_EQ(stats().peak_live_bytes, 4 * kMiB);
    EXPECT_GE(stats().largest_free_bytes, 4 * kMiB);
    EXPECT_OK(umfPoolTrimMemory(common, 0));
    EXPECT_OK(umfxCUDAStreamPoolResetPeaks(pool_.get()));
    EXPECT_EQ(stats().peak_reserved_bytes, 0U);
}

TEST_F(CudaStreamPool, ABlockWaitsForEachOfSeveralStreams) {
    const std::array<SharedWord, 2> gates;
    const std::array<Stream, 3> streams;
    const std::array<CUstream, 3> users{streams[0], streams[1], streams[2]};
    void* block = allocate(4096, streams[2]);
    umf_memory_pool_handle_t heap = pool_of(block);
    streams[0].stall(gates[0]);
    streams[1].stall(gates[1]);
    ASSERT_OK(umfxCUDAStreamPoolFreeAfterStreams(pool_.get(), block, users.data(), users.size()));
    for (size_t index = 0; index < gates.size(); ++index) {
        size_t pending = 0;
        EXPECT_OK(umfxPoolCollect(heap, &pending));
        EXPECT_EQ(pending, 1U);
        gates.at(index).set(1);
        streams.at(index).finish();
    }
    EXPECT_OK(umfxCUDAStreamPoolTrim(pool_.get()));
    EXPECT_EQ(mapped_bytes(provider_), 0U);
}

TEST_F(CudaStreamPool, AFullDeviceTakesMemoryFromOtherStreamsAfterTheirWork) {
    start(make_virtual_provider(64 * kMiB));
    const SharedWord never;
    const SharedWord damaged;
    const Stream first;
    const Stream second;
    for (CUstream last_user : {CUstream(first), CUstream(second)}) {
        allocate(64, second);
        void* block = allocate(40 * kMiB, first);
        const Stream& user = last_user == first ? first : second;
        user.fill(block, 40 * kMiB, 1);
        user.stall(never, 50ms);
        user.count_other(block, 40 * kMiB, 1, damaged);
        EXPECT_OK(free(block, user));

        const Stream third;
        void* successor = allocate(40 * kMiB, third);
        third.fill(successor, 40 * kMiB, 2);
        void* refused = nullptr;
        EXPECT_EQ(umfxCUDAStreamPoolMalloc(pool_.get(), 40 * kMiB, first, &refused), kOom);
        EXPECT_OK(free(successor, third));
        EXPECT_OK(umfxCUDAStreamPoolTrim(pool_.get()));
    }
    EXPECT_EQ(damaged.get(), 0U);
}

TEST_F(CudaStreamPool, GrowthExtendsTheFreeTailAndNeverWaitsForTheDevice) {
    const SharedWord gate;
    const SharedWord ran;
    const Stream stream;
    void* first = allocate(4, stream);
    stream.fill(first, 4, 1);
    stream.stall(gate);
    stream.count_other(first, 4, 0, ran);
    for (size_t size = 100 * kMiB; size <= 600 * kMiB; size += 100 * kMiB) {
        EXPECT_OK(free(allocate(size, stream), stream));
    }
    EXPECT_LE(mapped_bytes(provider_), 610 * kMiB);
    EXPECT_EQ(ran.get(), 0U);
    gate.set(1);
}

TEST_F(CudaStreamPool, ShortLivedStreamsShareLittleMemory) {
    for (int round = 0; round < 300; ++round) {
        const Stream stream;
        EXPECT_OK(free(allocate(kMiB, stream), stream));
        stream.finish();
    }
    EXPECT_LE(mapped_bytes(provider_), 8 * kMiB);
}

TEST_F(CudaStreamPool, ManyStreamsShareAFewPagesAndStayOrdered) {
    const SharedWord never;
    const SharedWord damaged;
    std::deque<Stream> streams;
    std::vector<void*> kept;
    for (uint32_t index = 0; index < 400; ++index) {
        const Stream& stream = streams.emplace_back();
        kept.push_back(allocate(512, stream));
        void* block = allocate(512, stream);
        stream.fill(block, 512, index);
        stream.stall(never, index == 0 ? 300ms : 0ms);
        stream.count_other(block, 512, index, damaged);
        EXPECT_OK(free(block, stream));
    }
    EXPECT_LE(mapped_bytes(provider_), 2 * kCudaPage);
    for (size_t index = 0; index < kept.size(); ++index) {
        EXPECT_OK(free(kept[index], streams[index]));
    }
    EXPECT_OK(umfxCUDAStreamPoolTrim(pool_.get()));
    EXPECT_EQ(mapped_bytes(provider_), 0U);
    EXPECT_EQ(damaged.get(), 0U);
}

TEST_F(CudaStreamPool, ThreadsShareStreamsAndMakeTheirOwn) {
    const SharedWord damaged;
    const Stream common;
    on_threads(4, [&](size_t thread) {
        for (uint32_t round = 0; round < 60; ++round) {
            const Stream own;
            const Stream& stream = round % 2 == 0 ? own : common;
            const auto value = static_cast<uint32_t>(thread << 16U) + round;
            void* block = allocate(4096, stream);
            stream.fill(block, 4096, value);
            stream.count_other(block, 4096, value, damaged);
            EXPECT_OK(free(block, stream));
        }
    });
    EXPECT_OK(umfxCUDAStreamPoolTrim(pool_.get()));
    EXPECT_EQ(damaged.get(), 0U);
}

TEST_F(CudaStreamPool, TheDefaultStreamIsThatOfTheProvidersContext) {
    void* block = allocate(64, nullptr);
    allocate(64, CU_STREAM_LEGACY);
    EXPECT_OK(free(block, CU_STREAM_LEGACY));
    rig_.expect_thread_state_kept();
    const Current other(rig_.device_count() - 1);
    EXPECT_EQ(allocate(64, nullptr), block);
    EXPECT_OK(free(block, CU_STREAM_PER_THREAD));
}

TEST_F(CudaStreamPool, RefusesBadInputAndLosesNothing) {
    const Stream stream;
    const Stream other;
    umfx_cuda_stream_pool_handle_t unused = nullptr;
    const Provider host = make_os_provider();
    EXPECT_EQ(umfxCUDAStreamPoolCreate(host.get(), &unused), kArg);
    EXPECT_EQ(umfxCUDAStreamPoolCreate(nullptr, &unused), kArg);
    EXPECT_EQ(umfxCUDAStreamPoolMalloc(pool_.get(), 1, stream, nullptr), kArg);
    EXPECT_EQ(allocate(0, stream), nullptr);
    EXPECT_OK(free(nullptr, stream));

    void* block = allocate(4096, stream);
    void* ptr = nullptr;
    EXPECT_EQ(umfxCUDAStreamPoolMalloc(pool_.get(), SIZE_MAX, stream, &ptr), kOom);
    if (rig_.device_count() > 1) {
        EXPECT_EQ(umfxCUDAStreamPoolMalloc(pool_.get(), 1, Stream(1), &ptr), kArg);
    }
    const Pool foreign = make_disjoint_pool(provider_.get());
    for (CUstream on : {CUstream(stream), CUstream(other)}) {
        EXPECT_EQ(free(offset_by(block, 512), on), kArg);
        EXPECT_EQ(free(&ptr, on), kArg);
        EXPECT_EQ(free(umfPoolMalloc(foreign.get(), 64), on), kArg);
    }
    EXPECT_EQ(umfxCUDAStreamPoolFreeAfterStreams(pool_.get(), block, nullptr, 1), kArg);
    EXPECT_OK(free(block, other));
    EXPECT_EQ(free(block, stream), kArg);
}

TEST_F(CudaStreamPool, BlocksCanBeExported) {
    const Stream stream;
    const Pool consumer = make_disjoint_pool(provider_.get());
    void* block = allocate(4096, stream);
    rig_.access().fill(block, 4096, 1);
    void* seen = must_open(consumer, export_handle(block));
    EXPECT_OK(free(block, stream));
    EXPECT_NE(allocate(4096, stream), block);
    EXPECT_TRUE(rig_.access().holds(seen, 4096, 1));
    EXPECT_OK(umfCloseIPCHandle(seen));
}

TEST_F(CudaStreamPool, FailedWorkStillReleasesItsBlocks) {
    if (rig_.test_driver() == nullptr) {
        GTEST_SKIP() << "needs the test driver";
    }
    const Stream first;
    const Stream second;
    EXPECT_OK(free(allocate(4096, first), second));
    rig_.test_driver()->fail("cuEventQuery", 1, CUDA_ERROR_LAUNCH_FAILED);
    EXPECT_EQ(umfxCUDAStreamPoolTrim(pool_.get()), kUser);
    EXPECT_EQ(mapped_bytes(provider_), 0U);
}

TEST_F(CudaStreamPool, AFailureAtAnyDriverCallLosesNothing) {
    if (rig_.test_driver() == nullptr) {
        GTEST_SKIP() << "needs the test driver";
    }
    const TestDriver& driver = *rig_.test_driver();
    const Stream first;
    const Stream second;
    const Current current;
    const auto once_more = [](const auto& call) { EXPECT_OK(call() == kOk ? kOk : call()); };
    bool failed = true;
    for (size_t nth = 1; failed; ++nth) {
        start(make_virtual_provider());
        driver.fail(nullptr, nth, CUDA_ERROR_UNKNOWN);
        for (CUstream last_user : {CUstream(first), CUstream(second)}) {
            void* ptr = nullptr;
            once_more([&] { return umfxCUDAStreamPoolMalloc(pool_.get(), kMiB, first, &ptr); });
            once_more([&] { return free(ptr, last_user); });
        }
        failed = driver.failed_call() != nullptr;
        driver.fail(nullptr, 0, 0);
        EXPECT_OK(umfxCUDAStreamPoolTrim(pool_.get()));
        EXPECT_EQ(mapped_bytes(provider_), 0U) << nth;
    }
}

} // namespace
} // namespace umf::test
