// What the tests of the stream-ordered pool share.
#pragma once

#include "cuda/cuda_rig.hpp"

#include <umf/ext/cuda_stream_pool.h>

#include <thread>

namespace umf::test {

class StreamPoolTest : public GpuTest {
protected:
    void SetUp() override {
        GpuTest::SetUp();
        if (!IsSkipped()) {
            start(make_virtual_provider());
        }
    }

    void start(Provider provider) {
        pool_.reset();
        provider_ = std::move(provider);
        umfx_cuda_stream_pool_handle_t pool = nullptr;
        EXPECT_OK(umfxCUDAStreamPoolCreate(provider_.get(), &pool));
        pool_.reset(pool);
    }

    void* allocate(size_t size, CUstream stream, uint64_t heap = 0) {
        void* ptr = nullptr;
        EXPECT_OK(heap != 0
                      ? umfxCUDAStreamPoolMallocFromHeap(pool_.get(), heap, size, stream, &ptr)
                      : umfxCUDAStreamPoolMalloc(pool_.get(), size, stream, &ptr));
        return ptr;
    }

    umf_result_t free(void* ptr, CUstream stream) {
        return umfxCUDAStreamPoolFree(pool_.get(), ptr, stream);
    }

    umf_memory_pool_handle_t plain_pool() {
        umf_memory_pool_handle_t pool = nullptr;
        EXPECT_OK(umfxCUDAStreamPoolGetPool(pool_.get(), &pool));
        return pool;
    }

    void trim() { EXPECT_OK(umfxCUDAStreamPoolTrim(pool_.get())); }

    umfx_cuda_stream_pool_stats_t stats() {
        umfx_cuda_stream_pool_stats_t figures{};
        EXPECT_OK(umfxCUDAStreamPoolGetStats(pool_.get(), &figures));
        return figures;
    }

    /// A driver tells of a graph's end from a thread of its own, some time later.
    size_t mapped_after_graphs_end(size_t expected) {
        trim();
        for (int tries = 0; tries < 500 && mapped_bytes(provider_) > expected; ++tries) {
            std::this_thread::sleep_for(std::chrono::milliseconds(10));
            trim();
        }
        return mapped_bytes(provider_);
    }

    Provider provider_;
    Owned<umfx_cuda_stream_pool_t, umfxCUDAStreamPoolDestroy> pool_;
};

/// What `body` puts into a stream, captured in global mode. Only its executable form is kept.
class Graph {
public:
    Graph(CUstream stream, const std::function<void()>& body) {
        const Current current;
        CUgraph graph = nullptr;
        EXPECT_CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        body();
        EXPECT_CU(cuStreamEndCapture(stream, &graph));
        if (graph != nullptr) {
            EXPECT_CU(cuGraphInstantiateWithFlags(&executable_, graph, 0));
            EXPECT_CU(cuGraphDestroy(graph));
        }
    }
    ~Graph() { EXPECT_CU(cuGraphExecDestroy(executable_)); }
    Graph(const Graph&) = delete;
    Graph& operator=(const Graph&) = delete;

    void launch(CUstream stream) const { EXPECT_CU(cuGraphLaunch(executable_, stream)); }

private:
    CUgraphExec executable_ = nullptr;
};

/// Makes the later work of one stream wait for the present work of another.
inline void order_streams(CUstream first, CUstream second) {
    const Current current;
    CUevent event = nullptr;
    EXPECT_CU(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    EXPECT_CU(cuEventRecord(event, first));
    EXPECT_CU(cuStreamWaitEvent(second, event, 0));
    EXPECT_CU(cuEventDestroy(event));
}

} // namespace umf::test
