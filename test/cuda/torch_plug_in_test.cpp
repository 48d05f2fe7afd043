// libumf_torch.so, called as PyTorch calls it. torch_test.py tests it under PyTorch itself.
#include "cuda/cuda_rig.hpp"
#include "cuda/fake_torch.hpp"
#include "support/process.hpp"

#include <dlfcn.h>

extern "C" {
void* umf_torch_malloc(size_t size, int device, CUstream stream);
void umf_torch_free(void* block, size_t size, int device, CUstream stream);
size_t umf_torch_peak_reserved(int device);
}

namespace umf::test {
namespace {

std::string failure_of(size_t size, int device, CUstream stream) {
    try {
        umf_torch_malloc(size, device, stream);
    } catch (const std::runtime_error& error) {
        return error.what();
    }
    return "";
}

void exercise_plug_in() {
    const Stream stream;
    EXPECT_EQ(umf_torch_peak_reserved(0), 0U);
    EXPECT_EQ(umf_torch_malloc(0, 0, stream), nullptr);
    umf_torch_free(nullptr, 0, 0, stream);
    void* block = umf_torch_malloc(5 * kMiB, 0, stream);
    EXPECT_GE(umf_torch_peak_reserved(0), 5 * kMiB);
    EXPECT_TRUE(failure_of(size_t{1} << 45, 0, stream).starts_with("CUDA out of memory"));
    EXPECT_NE(failure_of(64, 1000, nullptr).find("device"), std::string::npos);

    const Current current;
    CUgraph graph = nullptr;
    EXPECT_CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    umf_torch_free(block, 5 * kMiB, 0, stream);
    EXPECT_NE(umf_torch_malloc(5 * kMiB, 0, stream), block);
    EXPECT_CU(cuStreamEndCapture(stream, &graph));
    EXPECT_NE(umf_torch_malloc(5 * kMiB, 0, stream), block) << "the graph may use it";
}

void exercise_hooks() {
    void* torch = dlopen(UMF_FAKE_TORCH, RTLD_NOW);
    ASSERT_NE(torch, nullptr) << UMF_FAKE_TORCH;
    const auto take_plug_in = reinterpret_cast<decltype(&fake_torch_take_plug_in)>(
        dlsym(torch, "fake_torch_take_plug_in"));
    EXPECT_EQ(umf_torch_peak_reserved(0), 0U) << "asked before PyTorch has the plug-in";
    FakeTorchHooks& hooks = *take_plug_in();
    const SharedWord gate;
    const Stream own;
    const Stream other;
    const SharedWord damaged;
    for (const bool recorded : {true, false}) {
        hooks.current_stream = own;
        void* block = umf_torch_malloc(5 * kMiB, 0, own);
        ASSERT_TRUE(hooks.record_stream && hooks.empty_cache);
        own.fill(block, 5 * kMiB, 1);
        own.finish();
        other.stall(gate, std::chrono::milliseconds(100));
        other.count_other(block, 5 * kMiB, 1, damaged);
        if (recorded) {
            hooks.record_stream(block, other);
        } else {
            hooks.current_stream = other;
        }
        umf_torch_free(block, 5 * kMiB, 0, own);
        hooks.current_stream = own;
        void* next = umf_torch_malloc(5 * kMiB, 0, own);
        own.fill(next, 5 * kMiB, 2);
        own.finish();
        other.finish();
        EXPECT_EQ(damaged.get(), 0U);
        umf_torch_free(next, 5 * kMiB, 0, own);
        EXPECT_NE(pool_of(next), nullptr);
        hooks.empty_cache();
        EXPECT_EQ(pool_of(block), nullptr);
        EXPECT_EQ(pool_of(next), nullptr);
    }
}

// The plug-in keeps its pools for the life of the process, which therefore ends before the audit.
void run_in_own_process(void (*exercise)()) {
    if (role() == "plug-in") {
        exercise();
        std::fflush(nullptr);
        std::_Exit(testing::Test::HasFailure() ? 1 : 0);
    }
    const auto process = start_current_test("plug-in");
    ASSERT_NE(process, nullptr);
    while (const auto line = process->channel().read_line()) {
        std::puts(line->c_str());
    }
    EXPECT_EQ(process->wait(), 0);
}

using TorchPlugIn = GpuTest;

TEST_F(TorchPlugIn, AllocatesRefusesClearlyAndServesACapture) {
    run_in_own_process(exercise_plug_in);
}

TEST_F(TorchPlugIn, FollowsRecordStreamAndEmptyCache) {
    run_in_own_process(exercise_hooks);
}

} // namespace
} // namespace umf::test
