// Stream 0 means what the caller meant.
#include "cuda/cuda_rig.hpp"
#include "cuda/per_thread_caller.hpp"
#include "support/builtin.hpp"

#include <umf/ext/deferred.h>

namespace umf::test {
namespace {

const StreamCalls& caller = kPerThreadCaller;

class CudaDefaultStream : public GpuTest {
protected:
    // Runs `body` while this thread's own stream waits for a stalled one.
    static void while_own_stream_is_busy(const std::function<void()>& body) {
        const Current current;
        const SharedWord gate;
        const Stream stalled;
        CUevent event = nullptr;
        stalled.stall(gate);
        EXPECT_CU(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
        EXPECT_CU(cuEventRecord(event, stalled));
        EXPECT_CU(caller.wait_for_event(nullptr, event, 0));
        body();
        gate.set(1);
        EXPECT_CU(caller.finish(nullptr));
        EXPECT_CU(cuEventDestroy(event));
    }
};

TEST_F(CudaDefaultStream, ABlockThatOneThreadsStreamMayUseHoldsUpTheNextThreads) {
    const Provider provider = make_virtual_provider();
    for (const bool as_list : {false, true}) {
        umfx_cuda_stream_pool_handle_t pool = nullptr;
        ASSERT_OK(umfxCUDAStreamPoolCreate(provider.get(), &pool));
        void* block = nullptr;
        EXPECT_OK(caller.allocate(pool, kCudaPage, nullptr, &block));
        while_own_stream_is_busy([&] {
            CUstream zero = nullptr;
            EXPECT_OK(as_list ? caller.free_after_streams(pool, block, &zero, 1)
                              : caller.free(pool, block, zero));
            std::thread([&] {
                const Current current;
                void* next = nullptr;
                EXPECT_OK(caller.allocate(pool, kCudaPage, nullptr, &next));
                EXPECT_EQ(next, block);
                EXPECT_EQ(cuStreamQuery(CU_STREAM_PER_THREAD), CUDA_ERROR_NOT_READY);
            }).join();
        });
        EXPECT_OK(umfxCUDAStreamPoolDestroy(pool));
    }
}

TEST_F(CudaDefaultStream, AFreeAfterStream0WaitsForTheCallersKindOfStream) {
    const Provider provider = make_virtual_provider();
    const Pool pool = make_disjoint_pool(provider.get());
    void* mine = umfPoolMalloc(pool.get(), 64);
    void* theirs = umfPoolMalloc(pool.get(), 64);
    while_own_stream_is_busy([&] {
        std::thread([&] {
            const Current current;
            EXPECT_OK(caller.free_after_stream(pool.get(), theirs, nullptr));
            EXPECT_CU(caller.finish(nullptr));
        }).join();
        EXPECT_EQ(pending_blocks(pool), 0U);
        EXPECT_OK(caller.free_after_stream(pool.get(), mine, nullptr));
        EXPECT_EQ(pending_blocks(pool), 1U);
    });
    EXPECT_EQ(pending_blocks(pool), 0U);
}

} // namespace
} // namespace umf::test
