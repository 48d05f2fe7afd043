// The descriptors of virtual memory.
#include "cuda/cuda_rig.hpp"
#include "support/handle.hpp"
#include "support/posix.hpp"

#include <unistd.h>

namespace umf::test {
namespace {

using CudaDescriptors = GpuTest;

TEST_F(CudaDescriptors, AKeptOneOutlivesItsHandleAndAnImportIsNotExportedAgain) {
    constexpr auto kType = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    const Current current;
    CUmemAllocationProp kind{};
    kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    kind.requestedHandleTypes = kType;
    CUmemGenericAllocationHandle handle = 0;
    int kept = -1;
    int again = -1;
    EXPECT_CU(cuMemCreate(&handle, kCudaPage, &kind, 0));
    EXPECT_CU(cuMemExportToShareableHandle(&kept, handle, kType, 0));
    EXPECT_CU(cuMemRelease(handle));
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the API takes a descriptor as a pointer.
    EXPECT_CU(
        cuMemImportFromShareableHandle(&handle, reinterpret_cast<void*>(intptr_t{kept}), kType));
    EXPECT_NE(cuMemExportToShareableHandle(&again, handle, kType, 0), CUDA_SUCCESS);
    EXPECT_CU(cuMemRelease(handle));
    EXPECT_EQ(close(kept), 0);
}

} // namespace
} // namespace umf::test
