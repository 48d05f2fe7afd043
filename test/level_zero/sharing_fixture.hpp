// One provider with one allocation, on whichever release the test driver imitates.
#pragma once

#include "level_zero/level_zero_rig.hpp"
#include "support/handle.hpp"

namespace umf::test {

class LevelZeroSharing : public TestDriverTest {
protected:
    static constexpr size_t kSize = 70'000;

    void SetUp() override {
        TestDriverTest::SetUp();
        if (!IsSkipped()) {
            use(make_sharer(0, 0));
        }
    }

    void TearDown() override { use(nullptr); }

    Provider make_sharer(int import_export, int win32_handles) {
        Provider provider = rig_.make_provider(0, UMF_MEMORY_TYPE_DEVICE);
        set_leaf(provider, kImportExportLeaf, import_export);
        set_leaf(provider, kWin32HandlesLeaf, win32_handles);
        return provider;
    }

    // Replaces the provider and its one allocation.
    void use(Provider provider, size_t size = kSize) {
        if (provider_) {
            EXPECT_OK(umfMemoryProviderFree(provider_.get(), std::exchange(memory_, nullptr), 0));
        }
        provider_ = std::move(provider);
        if (provider_) {
            size_ = size;
            ASSERT_OK(umfMemoryProviderAlloc(provider_.get(), size, 0, &memory_));
            rig_.access().fill(memory_, kSize, 1);
        }
    }

    umf_result_t try_get(const void* ptr, HandleBytes& blob) {
        size_t size = 0;
        EXPECT_OK(umfMemoryProviderGetIPCHandleSize(provider_.get(), &size));
        blob.resize(size);
        return umfMemoryProviderGetIPCHandle(provider_.get(), ptr, size_, blob.data());
    }

    HandleBytes get() {
        HandleBytes blob;
        EXPECT_OK(try_get(memory_, blob));
        return blob;
    }

    umf_result_t put(HandleBytes blob) {
        return umfMemoryProviderPutIPCHandle(provider_.get(), blob.data());
    }

    // After a success: checks the bytes, notes what the driver saw, and closes.
    umf_result_t try_open(const Provider& opener, HandleBytes blob) {
        void* ptr = nullptr;
        const umf_result_t result = umfMemoryProviderOpenIPCHandle(opener.get(), blob.data(), &ptr);
        if (result == kOk) {
            EXPECT_TRUE(rig_.access().holds(ptr, kSize, 1));
            opened_ = describe(ptr);
            opened_type_ = rig_.type_of(ptr);
            EXPECT_OK(umfMemoryProviderCloseIPCHandle(opener.get(), ptr, size_));
        }
        return result;
    }

    Provider provider_;
    void* memory_ = nullptr;
    size_t size_ = 0;
    TestZeAllocation opened_{};
    umf_usm_memory_type_t opened_type_ = UMF_MEMORY_TYPE_UNKNOWN;
};

} // namespace umf::test
