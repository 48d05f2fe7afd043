// The stream-ordered pool under the capture of graphs.
#include "cuda/stream_pool_rig.hpp"
#include "support/builtin.hpp"

namespace umf::test {
namespace {

constexpr size_t kSize = 4 * kMiB;

class CudaStreamGraph : public StreamPoolTest {
protected:
    // Allocates, fills, checks and frees a block, and gives its address.
    void* use_temporary(const Stream& stream, const SharedWord& damaged, uint64_t heap = 0) {
        void* block = allocate(kSize, stream, heap);
        stream.fill(block, kSize, 1);
        stream.count_other(block, kSize, 1, damaged);
        EXPECT_OK(free(block, stream));
        return block;
    }

    umfx_cuda_private_heap_stats_t heap_stats(uint64_t heap) {
        umfx_cuda_private_heap_stats_t figures{};
        EXPECT_OK(umfxCUDAStreamPoolGetHeapStats(pool_.get(), heap, &figures));
        return figures;
    }
};

TEST_F(CudaStreamGraph, ItsMemoryStaysPutUntilItsLastLaunchHasEnded) {
    const SharedWord gate;
    const SharedWord damaged;
    const Stream stream;
    const Stream other;
    void* input = allocate(kSize, stream);
    stream.fill(input, kSize, 5);
    void* bystander = nullptr;
    {
        const Graph graph(stream, [&] {
            EXPECT_EQ(use_temporary(stream, damaged), use_temporary(stream, damaged));
            stream.count_other(input, kSize, 5, damaged);
            EXPECT_OK(free(input, stream));
        });
        trim();
        EXPECT_EQ(stats().private_bytes, kSize);
        EXPECT_EQ(stats().pending_bytes, kSize);
        stream.stall(gate);
        graph.launch(stream);
    }
    bystander = allocate(2 * kSize, other);
    other.fill(bystander, 2 * kSize, 2);
    other.finish();
    gate.set(1);
    stream.finish();
    other.count_other(bystander, 2 * kSize, 2, damaged);
    EXPECT_OK(free(bystander, other));
    EXPECT_EQ(mapped_after_graphs_end(0), 0U);
    EXPECT_EQ(damaged.get(), 0U);
}

TEST_F(CudaStreamGraph, GraphsShareAHeapThatLastsAsLongAsAnyUse) {
    constexpr uint64_t kHeap = 7;
    const SharedWord damaged;
    const Stream one;
    const Stream two;
    void* ptr = nullptr;
    EXPECT_EQ(umfxCUDAStreamPoolMallocFromHeap(pool_.get(), kHeap, 1, one, &ptr), kArg);
    EXPECT_EQ(umfxCUDAStreamPoolRetainHeap(pool_.get(), 0), kArg);
    ASSERT_OK(umfxCUDAStreamPoolRetainHeap(pool_.get(), kHeap));
    void* output = nullptr;
    {
        const Graph first(one, [&] { ptr = use_temporary(one, damaged, kHeap); });
        const Graph second(two, [&] {
            EXPECT_EQ(use_temporary(two, damaged, kHeap), ptr);
            output = allocate(64, two, kHeap);
            two.fill(output, 64, 3);
        });
        EXPECT_NE(use_temporary(one, damaged, kHeap), ptr) << "a launch would overwrite that";
        EXPECT_EQ(heap_stats(kHeap).graphs, 2U);
        EXPECT_OK(umfxCUDAStreamPoolReleaseHeap(pool_.get(), kHeap));
        EXPECT_EQ(umfxCUDAStreamPoolReleaseHeap(pool_.get(), kHeap), kArg);
        trim();
        EXPECT_EQ(heap_stats(kHeap).reserved_bytes, 2 * kSize + kCudaPage);
        first.launch(one);
        second.launch(one);
    }
    EXPECT_EQ(mapped_after_graphs_end(kCudaPage), kCudaPage);
    one.count_other(output, 64, 3, damaged);
    EXPECT_OK(free(output, one));
    EXPECT_EQ(mapped_after_graphs_end(0), 0U);
    EXPECT_EQ(damaged.get(), 0U);
}

TEST_F(CudaStreamGraph, AnOutputComesBackAtItsAddressForTheNextCapture) {
    constexpr uint64_t kHeap = 7;
    const SharedWord damaged;
    const Stream stream;
    const auto restore = [&](void* ptr, size_t size) {
        return umfxCUDAStreamPoolMallocAt(pool_.get(), kHeap, ptr, size);
    };
    ASSERT_OK(umfxCUDAStreamPoolRetainHeap(pool_.get(), kHeap));
    for (const size_t size : {size_t{100}, 300 * kKiB, kSize}) {
        void* output = nullptr;
        const Graph first(stream, [&] {
            output = allocate(size, stream, kHeap);
            stream.fill(output, size, 3);
        });
        EXPECT_EQ(restore(output, size), kArg) << "it is live";
        EXPECT_OK(free(output, stream));
        stream.finish();
        // This takes a part of it to another tenant.
        const Graph sibling(stream,
                            [&] { EXPECT_OK(free(allocate(size / 2, stream, kHeap), stream)); });
        EXPECT_EQ(umfxCUDAStreamPoolMallocAt(pool_.get(), kHeap + 1, output, size), kArg);
        EXPECT_EQ(restore(output, 0), kArg);
        EXPECT_EQ(restore(output, 1024 * kMiB), kArg);
        EXPECT_EQ(restore(static_cast<char*>(output) + 8, 8), kArg);
        ASSERT_OK(restore(output, size));
        EXPECT_EQ(stats().live_blocks, 1U);
        const Graph second(stream, [&] {
            void* other = allocate(size, stream, kHeap);
            stream.fill(other, size, 4);
            stream.count_other(output, size, 3, damaged);
            EXPECT_OK(free(output, stream));
            EXPECT_EQ(stats().pending_bytes, 0U) << "the capture may reuse it";
            EXPECT_OK(free(other, stream));
        });
        first.launch(stream);
        second.launch(stream);
        stream.finish();
    }
    void* common = allocate(kSize, stream);
    EXPECT_OK(free(common, stream));
    EXPECT_EQ(restore(common, kSize), kArg);
    EXPECT_OK(umfxCUDAStreamPoolReleaseHeap(pool_.get(), kHeap));
    EXPECT_EQ(mapped_after_graphs_end(0), 0U);
    EXPECT_EQ(damaged.get(), 0U);
}

TEST_F(CudaStreamGraph, TheListOfRangesCoversEachBlockInItsHeap) {
    const Stream one;
    const Stream two;
    ASSERT_OK(umfxCUDAStreamPoolRetainHeap(pool_.get(), 7));
    const std::tuple<void*, uint64_t, int> blocks[] = {{allocate(kSize, one), 0, 0},
                                                       {allocate(kSize, two), 0, 0},
                                                       {allocate(kSize, one, 7), 7, 0},
                                                       {allocate(64, one), 0, 1}};
    size_t count = 0;
    EXPECT_EQ(umfxCUDAStreamPoolListRanges(pool_.get(), nullptr, 1, &count), kArg);
    ASSERT_OK(umfxCUDAStreamPoolListRanges(pool_.get(), nullptr, 0, &count));
    ASSERT_EQ(count, 3U) << "neighbours in two streams are one range";
    std::vector<umfx_cuda_range_t> ranges(count);
    ASSERT_OK(umfxCUDAStreamPoolListRanges(pool_.get(), ranges.data(), count, &count));
    EXPECT_EQ(ranges[0].size + ranges[1].size + ranges[2].size, stats().reserved_bytes);
    for (const auto& [block, heap, small] : blocks) {
        const auto address = reinterpret_cast<uintptr_t>(block);
        const auto range = std::find_if(ranges.begin(), ranges.end(), [&](const auto& each) {
            return address < each.address + each.size;
        });
        ASSERT_NE(range, ranges.end());
        EXPECT_LE(range->address, address);
        EXPECT_EQ(range->heap, heap);
        EXPECT_EQ(range->for_small_blocks, small);
    }
}

TEST_F(CudaStreamGraph, AnOutputThatACaptureFreesOutlastsTheWorkBeforeThatCapture) {
    const SharedWord gate;
    const SharedWord damaged;
    const Stream reader;
    const Stream other;
    {
        void* output = nullptr;
        const Graph first(reader, [&] { reader.fill(output = allocate(kSize, reader), kSize, 1); });
        first.launch(reader);
        reader.finish();
        // On a GPU, ending a capture or a graph may wait for this, so it is short.
        reader.stall(gate, std::chrono::seconds(1));
        reader.count_other(output, kSize, 1, damaged);
        const Graph never_launched(reader, [&] {
            reader.count_other(output, kSize, 1, damaged);
            EXPECT_OK(free(output, reader));
        });
    }
    void* next = allocate(kSize, other);
    other.fill(next, kSize, 2);
    other.finish();
    gate.set(1);
    reader.finish();
    EXPECT_EQ(damaged.get(), 0U);
    EXPECT_OK(free(next, other));
    EXPECT_EQ(mapped_after_graphs_end(0), 0U);
}

TEST_F(CudaStreamGraph, BranchesOfOneCaptureShareNoBlock) {
    const SharedWord damaged;
    const Stream trunk;
    const Stream branch;
    const Graph graph(trunk, [&] {
        void* passed = allocate(kSize, trunk);
        order_streams(trunk, branch);
        branch.fill(passed, kSize, 2);
        EXPECT_OK(free(passed, branch));
        void* mine = use_temporary(trunk, damaged);
        EXPECT_NE(mine, passed);
        EXPECT_NE(use_temporary(branch, damaged), mine);
        order_streams(branch, trunk);
    });
    graph.launch(trunk);
    trunk.finish();
    EXPECT_EQ(damaged.get(), 0U);
}

TEST_F(CudaStreamGraph, NothingThatWeDoInAnyThreadRuinsACapture) {
    const SharedWord damaged;
    const Stream first;
    const Stream second;
    const auto everything = [&] {
        EXPECT_OK(free(allocate(8 * kMiB, first), second));
        EXPECT_OK(free(allocate(64, first), first));
        EXPECT_OK(free(allocate(20 * kMiB, second), second));
        EXPECT_OK(free(allocate(kSize, nullptr), nullptr));
        EXPECT_OK(free(allocate(kSize, first), nullptr));
        void* ptr = nullptr;
        EXPECT_EQ(umfxCUDAStreamPoolMalloc(pool_.get(), 100 * kMiB, first, &ptr), kOom);
        trim();
        stats();
        const Provider provider = make_virtual_provider();
        EXPECT_OK(umfMemoryProviderAlloc(provider.get(), 1, 0, &ptr));
        EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, 1));
    };
    for (const unsigned flags : {CU_STREAM_NON_BLOCKING, CU_STREAM_DEFAULT}) {
        start(make_virtual_provider(96 * kMiB));
        const Stream captured(0, flags);
        use_temporary(captured, damaged);
        const Graph graph(captured, [&] {
            std::thread(everything).join();
            use_temporary(captured, damaged);
            everything();
        });
        graph.launch(captured);
        captured.finish();
    }
    EXPECT_EQ(damaged.get(), 0U);
}

TEST_F(CudaStreamGraph, AFailedCaptureLosesNothing) {
    const Stream stream;
    const Current current;
    void* before = allocate(kSize, stream);
    CUgraph graph = nullptr;
    EXPECT_CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    EXPECT_EQ(umfxCUDAFreeAfterStream(pool_of(before), before, stream), kUnsupported);
    void* during = allocate(kSize, stream);
    EXPECT_NE(cuStreamSynchronize(stream), CUDA_SUCCESS);
    void* ptr = nullptr;
    EXPECT_EQ(umfxCUDAStreamPoolMalloc(pool_.get(), 1, stream, &ptr), kUnsupported);
    EXPECT_OK(free(before, stream));
    EXPECT_OK(free(during, stream));
    EXPECT_EQ(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    EXPECT_EQ(mapped_after_graphs_end(0), 0U);
}

TEST_F(CudaStreamGraph, APoolMayEndBeforeItsGraph) {
    const SharedWord damaged;
    const Stream stream;
    void* input = allocate(1, stream);
    const Graph graph(stream, [&] {
        use_temporary(stream, damaged);
        EXPECT_OK(free(input, stream));
    });
    pool_.reset();
    EXPECT_EQ(mapped_bytes(provider_), 0U);
}

} // namespace
} // namespace umf::test
