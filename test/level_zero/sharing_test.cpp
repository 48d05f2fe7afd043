// The provider's own IPC calls, which clients may use without a pool.
#include "level_zero/sharing_fixture.hpp"
#include "support/builtin.hpp"
#include "support/system.hpp"

#include <umf/experimental/ctl.h>
#include <umf/ext/adopt.h>

namespace umf::test {
namespace {

using ze_driver::has_nt_handles;

TEST_F(LevelZeroSharing, MemoryOpensOnTheOpenersDevice) {
    ASSERT_OK(try_open(rig_.make_provider(1, UMF_MEMORY_TYPE_DEVICE), get()));
    EXPECT_EQ(opened_.device, 1);
    EXPECT_EQ(try_open(rig_.make_provider(0, UMF_MEMORY_TYPE_HOST), get()), kArg);
}

TEST_F(LevelZeroSharing, HostMemoryOpensOnAResidentDeviceOrTheFirst) {
    use(rig_.make_provider(0, UMF_MEMORY_TYPE_HOST));
    ASSERT_OK(try_open(provider_, get()));
    EXPECT_EQ(opened_type_, UMF_MEMORY_TYPE_HOST);
    if (has_nt_handles()) {
        EXPECT_EQ(opened_.import_type, ZE_EXTERNAL_MEMORY_TYPE_FLAG_OPAQUE_WIN32);
        return;
    }
    EXPECT_EQ(opened_.device, 0);
    ASSERT_OK(
        umfLevelZeroMemoryProviderResidentDeviceChange(provider_.get(), ze_rig().device(1), true));
    ASSERT_OK(try_open(provider_, get()));
    EXPECT_EQ(opened_.device, 1);
}

TEST_F(LevelZeroSharing, RangesPastTheEndAndSharedMemoryAreNotExported) {
    HandleBytes blob;
    EXPECT_EQ(try_get(offset_by(memory_, 4096), blob), kArg);
    use(rig_.make_provider(0, UMF_MEMORY_TYPE_SHARED));
    EXPECT_EQ(try_get(memory_, blob), kArg);
    EXPECT_NE(std::string(umfxLastErrorText()).find("SHARED"), std::string::npos);
}

TEST_F(LevelZeroSharing, APartOfAnAllocationOpensAtItsOwnBytes) {
    for (const int import_export : {0, 1}) {
        use(make_sharer(import_export, 1), 3 * kSize);
        void* part = offset_by(memory_, kSize + 8);
        rig_.access().fill(memory_, 3 * kSize, 2);
        rig_.access().fill(part, kSize, 1);
        size_ = kSize;
        HandleBytes blob;
        ASSERT_OK(try_get(part, blob));
        EXPECT_OK(try_open(provider_, blob));
        EXPECT_EQ(umfMemoryProviderCloseIPCHandle(provider_.get(), part, kSize), kArg);
    }
}

TEST_F(LevelZeroSharing, OnlyMemoryOfTheProvidersKindIsAdopted) {
    const auto adopt = [&](const Provider& provider, size_t offset, size_t size, auto ownership) {
        const Pool pool = make_pool(umfxAdoptionPoolOps(), provider.get());
        return umfxPoolAdopt(pool.get(), offset_by(memory_, offset), size, ownership);
    };
    const auto borrowed = UMFX_OWNERSHIP_BORROWED;
    const Provider fitting = rig_.make_provider(0, UMF_MEMORY_TYPE_DEVICE);
    EXPECT_OK(adopt(fitting, 8, kSize - 8, borrowed));
    EXPECT_EQ(adopt(fitting, 8, kSize, borrowed), kArg);
    EXPECT_EQ(adopt(fitting, 8, 8, UMFX_OWNERSHIP_TRANSFERRED), kArg);
    EXPECT_EQ(adopt(rig_.make_provider(1, UMF_MEMORY_TYPE_DEVICE), 0, kSize, borrowed), kArg);
    EXPECT_EQ(adopt(rig_.make_provider(0, UMF_MEMORY_TYPE_HOST), 0, kSize, borrowed), kArg);
}

TEST_F(LevelZeroSharing, EachGetLastsUntilItsOwnPut) {
    const size_t gets = driver().calls("zeMemGetIpcHandle");
    const size_t puts = driver().calls("zeMemPutIpcHandle");
    const HandleBytes first = get();
    HandleBytes second = get();
    const Provider other = rig_.make_provider(0, UMF_MEMORY_TYPE_DEVICE);
    EXPECT_EQ(umfMemoryProviderPutIPCHandle(other.get(), second.data()), kArg);
    EXPECT_OK(put(first));
    EXPECT_OK(put(first));
    EXPECT_EQ(try_open(provider_, first), kArg);
    EXPECT_OK(try_open(provider_, second));
    EXPECT_OK(put(second));

    // Older loaders lack the function, and the driver then keeps its descriptor until the free.
    const char* loader = kOnWindows ? "ze_loader.dll" : "libze_loader.so.1";
    const bool has_put = find_symbol(loader, "zeMemPutIpcHandle") != nullptr;
    EXPECT_EQ(driver().calls("zeMemPutIpcHandle") - puts,
              has_put ? driver().calls("zeMemGetIpcHandle") - gets : 0U);
    EXPECT_EQ(driver().live("export"), has_put ? 0U : 1U);
}

TEST_F(LevelZeroSharing, AFreeEndsItsExportsThoughTheDescriptorNumberReturns) {
    const HandleBytes stale = get();
    ASSERT_OK(umfMemoryProviderFree(provider_.get(), memory_, kSize));
    ASSERT_OK(umfMemoryProviderAlloc(provider_.get(), kSize, 0, &memory_));
    rig_.access().fill(memory_, kSize, 1);
    const HandleBytes fresh = get();
    EXPECT_EQ(try_open(provider_, stale), kArg);
    EXPECT_OK(put(stale));
    EXPECT_OK(try_open(provider_, fresh));
}

TEST_F(LevelZeroSharing, EachOfManyExportsInTurnOpensItsOwnBytes) {
    for (uint64_t seed = 2; seed < 8; ++seed) {
        use(make_sharer(0, 0), 3 * kMiB);
        rig_.access().fill(memory_, kSize, seed);
        HandleBytes blob = get();
        void* ptr = nullptr;
        ASSERT_OK(umfMemoryProviderOpenIPCHandle(provider_.get(), blob.data(), &ptr));
        EXPECT_TRUE(rig_.access().holds(ptr, kSize, seed));
        EXPECT_OK(umfMemoryProviderCloseIPCHandle(provider_.get(), ptr, size_));
    }
}

TEST_F(LevelZeroSharing, AnExportOutlivesTheFreeOfANeighbour) {
    void* neighbour = nullptr;
    ASSERT_OK(umfMemoryProviderAlloc(provider_.get(), kSize, 0, &neighbour));
    const HandleBytes blob = get();
    EXPECT_OK(umfMemoryProviderFree(provider_.get(), neighbour, kSize));
    EXPECT_OK(try_open(provider_, blob));
}

TEST_F(LevelZeroSharing, ANeighboursFreeDuringAnExportLetsNoOtherBufferIn) {
    for (const bool number_is_reused : {false, true}) {
        use(make_sharer(0, 0));
        void* neighbour = nullptr;
        void* other = nullptr;
        ASSERT_OK(umfMemoryProviderAlloc(provider_.get(), kSize, 0, &neighbour));
        ASSERT_OK(umfMemoryProviderAlloc(provider_.get(), 3 * kMiB, 0, &other));
        std::function<void()> interfere = [&] {
            EXPECT_OK(umfMemoryProviderFree(provider_.get(), neighbour, kSize));
            if (ze_ipc_mem_handle_t handle{}; number_is_reused) {
                EXPECT_ZE(zeMemGetIpcHandle(ze_rig().context(), other, &handle));
            }
        };
        after_next("zeMemGetIpcHandle", interfere);
        EXPECT_OK(try_open(provider_, get()));
        EXPECT_OK(umfMemoryProviderFree(provider_.get(), other, 3 * kMiB));
    }
}

TEST_F(LevelZeroSharing, AnNtHandleThatIsPutDuringItsOpenIsRefused) {
    if (!has_nt_handles()) {
        GTEST_SKIP() << "a descriptor that we fetched can't change its meaning";
    }
    const HandleBytes blob = get();
    std::function<void()> interfere = [&] { EXPECT_OK(put(blob)); };
    after_next("zeMemOpenIpcHandle", interfere);
    EXPECT_EQ(try_open(provider_, blob), kArg);
    EXPECT_EQ(driver().live("import"), 0U);
}

TEST_F(LevelZeroSharing, TheLeavesAreIntsWithTheDriversDefault) {
    const Provider provider = rig_.make_provider(0, UMF_MEMORY_TYPE_DEVICE);
    for (const char* leaf : {kImportExportLeaf, kWin32HandlesLeaf}) {
        int value = -1;
        uint64_t wide = 0;
        EXPECT_OK(umfCtlGet(leaf, &value, sizeof value, provider.get()));
        EXPECT_EQ(value, has_nt_handles() ? 1 : 0);
        EXPECT_EQ(umfCtlGet(leaf, &wide, sizeof wide, provider.get()), kArg);
        EXPECT_EQ(umfCtlSet(leaf, &wide, sizeof wide, provider.get()), kArg);
    }
}

TEST_F(LevelZeroSharing, ExternalMemoryIsImportedAsTheExporterChose) {
    const Provider opener = make_sharer(0, 0);
    const size_t ipc_gets = driver().calls("zeMemGetIpcHandle");
    for (const int win32 : {0, 1}) {
        for (const size_t size : {kSize, size_t{TEST_ZE_MAX_ALLOCATION} + 1}) {
            use(make_sharer(1, win32), size);
            EXPECT_EQ(describe(memory_).export_types, ZE_EXTERNAL_MEMORY_TYPE_FLAG_OPAQUE_WIN32);
            const HandleBytes blob = get();
            ASSERT_OK(try_open(opener, blob));
            EXPECT_EQ(opened_.import_type, win32 != 0 ? ZE_EXTERNAL_MEMORY_TYPE_FLAG_OPAQUE_WIN32
                                                      : ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF);
            EXPECT_EQ(opened_.size, size);
            EXPECT_OK(put(blob));
        }
    }
    EXPECT_EQ(driver().calls("zeMemGetIpcHandle"), ipc_gets);
}

TEST_F(LevelZeroSharing, MemoryFromBeforeAChangeOfWayKeepsItsWay) {
    set_leaf(provider_, kImportExportLeaf, 1);
    ASSERT_OK(try_open(provider_, get()));
    EXPECT_EQ(opened_.import_type, 0U);
}

TEST_F(LevelZeroSharing, EachWayClosesWhatItOpensThoughAnyCallFails) {
    for (const auto& [import_export, win32] : {std::pair{0, 0}, {1, 0}, {1, 1}}) {
        use(make_sharer(import_export, win32));
        ASSERT_OK(try_open(provider_, get()));
        const size_t descriptors = resources_in_use().descriptors;
        for (size_t round = 0; round < rounds(2000); ++round) {
            HandleBytes blob;
            void* ptr = nullptr;
            // Each of get, open and close fails once before it works.
            const auto at_second_attempt = [&](const auto& call) {
                driver().fail(nullptr, 1, ZE_RESULT_ERROR_DEVICE_LOST);
                const umf_result_t first = call();
                return first == kSpecific && call() == kOk;
            };
            ASSERT_TRUE(at_second_attempt([&] { return try_get(memory_, blob); }));
            ASSERT_TRUE(at_second_attempt([&] {
                return umfMemoryProviderOpenIPCHandle(provider_.get(), blob.data(), &ptr);
            }));
            ASSERT_TRUE(at_second_attempt(
                [&] { return umfMemoryProviderCloseIPCHandle(provider_.get(), ptr, kSize); }));
            ASSERT_OK(put(blob));
        }
        EXPECT_EQ(resources_in_use().descriptors, descriptors);
    }
}

TEST_F(LevelZeroSharing, DamagedAndForeignBlobsNeverReachTheDriver) {
    const HandleBytes blob = get();
    const size_t calls = driver().calls(nullptr);
    for (size_t index = 0; index < blob.size(); ++index) {
        HandleBytes damaged = blob;
        damaged[index] ^= 1;
        EXPECT_EQ(try_open(provider_, damaged), kArg) << index;
        EXPECT_EQ(put(damaged), kArg) << index;
    }
    const Provider host = make_shared_os_provider();
    EXPECT_EQ(try_open(host, blob), kArg);
    EXPECT_EQ(driver().calls(nullptr), calls);
}

} // namespace
} // namespace umf::test
