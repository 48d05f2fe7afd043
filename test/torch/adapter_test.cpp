// The PyTorch adapter's devices, on the test driver's two GPUs.
#include "cuda/stream_pool_rig.hpp"
#include "device.hpp"

#include <c10/core/impl/FakeGuardImpl.h>

// What the adapter needs of libc10_cuda and libcudart, which no build without CUDA has.
namespace {
CUstream current_handle = nullptr;
using Guard = c10::impl::FakeGuardImpl<c10::kCUDA>;
const c10::impl::DeviceGuardImplRegistrar kRegistrar(c10::kCUDA, new Guard);
} // namespace

namespace c10::cuda {
CUDAStream getCurrentCUDAStream(DeviceIndex index) {
    return CUDAStream(
        Stream(Stream::UNSAFE, {kCUDA, index}, reinterpret_cast<StreamId>(current_handle)));
}
cudaStream_t CUDAStream::stream() const {
    return reinterpret_cast<cudaStream_t>(id());
}
void c10_cuda_check_implementation(int32_t error, const char*, const char*, uint32_t, bool) {
    EXPECT_EQ(error, 0);
}
void CUDACachingAllocator::CUDAAllocatorConfig::parseArgs(const std::string&) {}
} // namespace c10::cuda

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
    const umf::test::Current current(Guard::getDeviceIndex());
    return static_cast<cudaError_t>(cuMemGetInfo(free, total));
}
cudaError_t cudaDeviceSynchronize() {
    const umf::test::Current current(Guard::getDeviceIndex());
    return static_cast<cudaError_t>(cuCtxSynchronize());
}
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
    return static_cast<cudaError_t>(
        cuThreadExchangeStreamCaptureMode(reinterpret_cast<CUstreamCaptureMode*>(mode)));
}
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
    return static_cast<cudaError_t>(
        cuStreamIsCapturing(stream, reinterpret_cast<CUstreamCaptureStatus*>(status)));
}
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
    const umf::test::Current current(Guard::getDeviceIndex());
    return static_cast<cudaError_t>(cuEventCreate(event, flags));
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    const umf::test::Current current(Guard::getDeviceIndex());
    return static_cast<cudaError_t>(cuEventRecord(event, stream));
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    const umf::test::Current current(Guard::getDeviceIndex());
    return static_cast<cudaError_t>(cuStreamWaitEvent(stream, event, flags));
}
cudaError_t cudaEventDestroy(cudaEvent_t event) {
    return static_cast<cudaError_t>(cuEventDestroy(event));
}
cudaError_t cudaGetLastError() {
    return cudaSuccess;
}
const char* cudaGetErrorString(cudaError_t /*error*/) {
    return "";
}

namespace umf::test {
namespace {

using torch::Device;
using torch::TraceEntry;
using torch::caching::DeviceStats;
using torch::caching::SnapshotInfo;

constexpr size_t kSize = 4 * kMiB;
constexpr c10::MempoolId_t kPool{0, 1};

class TorchAdapter : public testing::Test {
protected:
    void SetUp() override { EXPECT_CU(cuInit(0)); }
    void TearDown() override {
        device_.empty_cache();
        EXPECT_EQ(stats().allocated_bytes[0].current, 0);
        EXPECT_EQ(stats().reserved_bytes[0].current, 0);
    }

    void* allocate(size_t size, CUstream stream = nullptr) {
        return device_.allocate(size, stream, false);
    }
    void free(void* block) { EXPECT_TRUE(device_.free(block)); }

    DeviceStats stats() {
        DeviceStats figures;
        device_.add_statistics(figures);
        return figures;
    }

    SnapshotInfo snapshot(c10::MempoolId_t only = {}) {
        SnapshotInfo info;
        info.device_traces.resize(1);
        device_.add_to_snapshot(only, true, info);
        return info;
    }

    std::string refusal(size_t size) {
        try {
            free(allocate(size));
            return "";
        } catch (const Device::Shortage& shortage) {
            return shortage.text;
        }
    }

    void in_pool(const std::function<void()>& body) {
        device_.begin_redirect(kPool, [](cudaStream_t) { return true; });
        body();
        device_.end_redirect(kPool);
    }

    Device device_{0};
};

TEST_F(TorchAdapter, APeerReachesPresentAndLaterBlocksOnceItIsAllowed) {
    const SharedWord word;
    const auto peer_reads = [&](void* block) {
        const Current peer(1);
        return cuMemcpyDtoH(word.address(), reinterpret_cast<CUdeviceptr>(block), 4) == 0;
    };
    Device peer(1);
    void* theirs = peer.allocate(kSize, nullptr, false);
    void* present = allocate(kSize);
    EXPECT_FALSE(peer_reads(present));
    device_.allow_access(1);
    void* later = allocate(64);
    EXPECT_TRUE(peer_reads(theirs) && peer_reads(present) && peer_reads(later));
    EXPECT_EQ(stats().allocation[0].current, 2);
    EXPECT_FALSE(device_.free(theirs));
    EXPECT_TRUE(peer.free(theirs));
    free(present);
    free(later);
}

TEST_F(TorchAdapter, ARecordedDefaultStreamOfAnotherDeviceIsWaitedFor) {
    const SharedWord gate;
    const SharedWord damaged;
    const Stream own;
    // The default stream waits for a blocking one.
    const Stream theirs(1, CU_STREAM_DEFAULT);
    current_handle = own;
    device_.allow_access(1);
    void* block = allocate(kSize, own);
    own.fill(block, kSize, 1);
    own.finish();
    theirs.stall(gate, std::chrono::milliseconds(100));
    theirs.count_other(block, kSize, 1, damaged);
    device_.record_stream(block, nullptr, 1);
    free(block);
    void* next = allocate(kSize, own);
    own.fill(next, kSize, 2);
    own.finish();
    theirs.finish();
    EXPECT_EQ(damaged.get(), 0U);
    free(next);
    current_handle = nullptr;
}

TEST_F(TorchAdapter, ACapBelowThePresentUseTightensAsMemoryGoes) {
    size_t free_bytes = 0;
    size_t total = 0;
    ASSERT_EQ(cudaMemGetInfo(&free_bytes, &total), cudaSuccess);
    void* large = allocate(8 * kSize);
    device_.set_fraction(2.5 * kSize / static_cast<double>(total));
    EXPECT_NE(refusal(kSize).find("32.00 MiB is allocated by PyTorch"), std::string::npos);
    free(large);
    device_.empty_cache();
    EXPECT_EQ(refusal(2 * kSize), "");
    EXPECT_NE(refusal(3 * kSize).find("10.00 MiB allowed"), std::string::npos);
    EXPECT_LE(device_.largest_available(), 3 * kSize);
    device_.set_fraction(1);
    EXPECT_EQ(refusal(8 * kSize), "");
    EXPECT_EQ(stats().num_ooms, 2);
}

TEST_F(TorchAdapter, APoolLendsItsMemoryWhenTheDeviceIsFull) {
    const Capacity capacity(3 * kSize);
    device_.retain(kPool);
    in_pool([&] { free(allocate(2 * kSize)); });
    EXPECT_NE(refusal(2 * kSize), "");
    device_.lend_when_full(kPool, true);
    EXPECT_EQ(refusal(2 * kSize), "");
    device_.release(kPool);
}

TEST_F(TorchAdapter, ABlockOutlivesAnExternalStream) {
    void* block = nullptr;
    {
        const Stream stream;
        void* first = device_.allocate(kSize, stream, true);
        free(first);
        block = device_.allocate(kSize, stream, true);
        EXPECT_EQ(block, first);
    }
    free(block);
}

TEST_F(TorchAdapter, ABlockWaitsForTheStreamThatIsCurrentAtItsFree) {
    const SharedWord gate;
    const SharedWord damaged;
    const Stream own;
    const Stream user;
    const Stream third;
    void* block = allocate(kSize, own);
    own.fill(block, kSize, 1);
    own.finish();
    user.stall(gate);
    user.count_other(block, kSize, 1, damaged);
    current_handle = user;
    free(block);
    current_handle = nullptr;
    void* next = allocate(kSize, third);
    third.fill(next, kSize, 2);
    EXPECT_EQ(next, block);
    EXPECT_EQ(cuStreamQuery(third), CUDA_ERROR_NOT_READY);
    gate.set(1);
    third.finish();
    user.finish();
    EXPECT_EQ(damaged.get(), 0U);
    free(next);
}

TEST_F(TorchAdapter, EachBranchOfGraphsStartsFromTheCheckpoint) {
    const SharedWord damaged;
    const Stream stream;
    device_.retain(kPool);
    std::mt19937 random(1);
    const auto capture = [&](std::map<void*, size_t>& outputs, uint32_t value) {
        return std::make_unique<Graph>(stream, [&] {
            current_handle = stream;
            in_pool([&] {
                for (int count = 0; count < 6; ++count) {
                    const size_t size = (1 + random() % 5) << (8 + random() % 13);
                    void* block = allocate(size, stream);
                    stream.fill(block, size, value);
                    device_.empty_cache();
                    count % 2 == 0 ? free(block) : void(outputs[block] = size);
                }
            });
            current_handle = nullptr;
        });
    };
    std::map<void*, size_t> outputs;
    const auto trunk = capture(outputs, 1);
    const auto checkpoint = device_.checkpoint(kPool);
    for (int branch = 0; branch < 8; ++branch) {
        device_.restore(*checkpoint);
        EXPECT_EQ(stats().allocation[0].current, 3);
        std::map<void*, size_t> others;
        const auto graph = capture(others, 2);
        trunk->launch(stream);
        graph->launch(stream);
        for (const auto& [block, size] : outputs) {
            stream.count_other(block, size, 1, damaged);
            free(block);
        }
        std::map<void*, size_t> of_another_root;
        capture(of_another_root, 3);
    }
    const auto last = device_.checkpoint(kPool);
    for (const auto& [block, facts] : last->blocks) {
        free(block);
    }
    stream.finish();
    EXPECT_EQ(damaged.get(), 0U);
    device_.release(kPool);
}

// The viewer replays the events, and must find each block in memory that is mapped.
TEST_F(TorchAdapter, TheHistoryLeadsToTheSnapshot) {
    device_.record_history({.enabled = true, .most_entries = SIZE_MAX});
    device_.retain(kPool);
    std::mt19937 random(1);
    std::vector<void*> live;
    for (int step = 0; step < 600; ++step) {
        const auto add = [&] { live.push_back(allocate(1 + random() % (64 << random() % 18))); };
        step % 9 == 0 ? in_pool(add) : add();
        if (live.size() > 100) {
            std::shuffle(live.begin(), live.end(), random);
            std::for_each(live.begin() + 80, live.end(), [&](void* block) { free(block); });
            live.resize(80);
        }
    }
    const SnapshotInfo info = snapshot();
    std::set<size_t> mapped;
    for (const TraceEntry& entry : info.device_traces[0]) {
        for (size_t unit = entry.addr_; unit < entry.addr_ + entry.size_; unit += 512) {
            ASSERT_TRUE(entry.action_ == TraceEntry::SEGMENT_MAP ? mapped.insert(unit).second
                        : entry.action_ == TraceEntry::SEGMENT_UNMAP
                            ? mapped.erase(unit) != 0
                            : unit != entry.addr_ || mapped.count(unit) != 0);
        }
    }
    size_t total = 0;
    size_t allocated = 0;
    for (const auto& segment : info.segments) {
        total += segment.total_size;
        allocated += segment.allocated_size;
    }
    EXPECT_EQ(total, 512 * mapped.size());
    EXPECT_EQ(total, stats().reserved_bytes[0].current);
    EXPECT_EQ(allocated, stats().allocated_bytes[0].current);
    EXPECT_LT(snapshot(kPool).segments.size(), info.segments.size());
    device_.release(kPool);
    std::for_each(live.begin(), live.end(), [&](void* block) { free(block); });
}

TEST_F(TorchAdapter, ASleepingDeviceReservesNothing) {
    void* block = allocate(kSize);
    device_.sleep(UMFX_CUDA_SLEEP_SAVE);
    EXPECT_EQ(stats().reserved_bytes[0].current, 0);
    EXPECT_THROW(allocate(1), c10::Error);
    {
        const Capacity capacity(kSize / 2);
        EXPECT_THROW(device_.wake(), c10::OutOfMemoryError);
    }
    device_.wake();
    EXPECT_EQ(stats().reserved_bytes[0].current, kSize);
    free(block);
}

} // namespace
} // namespace umf::test
