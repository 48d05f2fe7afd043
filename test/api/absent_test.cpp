// What a build answers for a provider that it has left out.
#include "support/calls.hpp"

#include <umf/ext/cuda_stream_pool.h>
#include <umf/ext/error.h>
#include <umf/providers/provider_cuda.h>
#include <umf/providers/provider_level_zero.h>

namespace umf::test {
namespace {

TEST(WithoutCuda, FunctionsSayWhy) {
    if (umfCUDAMemoryProviderOps() != nullptr) {
        GTEST_SKIP() << "this build has the CUDA provider";
    }
    umf_cuda_memory_provider_params_handle_t params = nullptr;
    EXPECT_EQ(umfCUDAMemoryProviderParamsCreate(&params), kUnsupported);
    EXPECT_EQ(umfCUDAMemoryProviderParamsDestroy(params), kUnsupported);
    EXPECT_EQ(umfxCUDAStreamPoolTrim(nullptr), kUnsupported);
    EXPECT_NE(std::string(umfxLastErrorText()).find("cuda.h"), std::string::npos);
}

TEST(WithoutLevelZero, FunctionsSayWhy) {
    if (umfLevelZeroMemoryProviderOps() != nullptr) {
        GTEST_SKIP() << "this build has the Level Zero provider";
    }
    umf_level_zero_memory_provider_params_handle_t params = nullptr;
    EXPECT_EQ(umfLevelZeroMemoryProviderParamsCreate(&params), kUnsupported);
    EXPECT_EQ(umfLevelZeroMemoryProviderParamsDestroy(params), kUnsupported);
    EXPECT_EQ(umfLevelZeroMemoryProviderResidentDeviceChange(nullptr, nullptr, true), kUnsupported);
    EXPECT_NE(std::string(umfxLastErrorText()).find("headers"), std::string::npos);
}

} // namespace
} // namespace umf::test
