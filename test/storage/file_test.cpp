#include "support/builtin.hpp"
#include "support/calls.hpp"
#include "support/handle.hpp"
#include "support/storage.hpp"
#include "support/system.hpp"
#include "support/threads.hpp"

#include <cstring>

namespace umf::test {
namespace {

umf_result_t try_create(const FileParams& params) {
    return test::try_create(umfFileMemoryProviderOps(), params.get());
}

std::string patterned(size_t size, uint64_t seed) {
    std::string bytes(size, '\0');
    fill_pattern(bytes.data(), size, seed);
    return bytes;
}

TEST(FileParams, AreChecked) {
    const TemporaryFile file;
    umf_file_memory_provider_params_handle_t raw = nullptr;
    EXPECT_EQ(umfFileMemoryProviderParamsCreate(nullptr, &raw), kArg);
    EXPECT_EQ(umfFileMemoryProviderParamsCreate("", &raw), kArg);
    EXPECT_EQ(umfFileMemoryProviderParamsCreate("a", nullptr), kArg);
    EXPECT_EQ(umfFileMemoryProviderParamsSetPath(nullptr, "a"), kArg);
    EXPECT_EQ(umfFileMemoryProviderParamsSetProtection(nullptr, 1), kArg);
    EXPECT_OK(umfFileMemoryProviderParamsDestroy(nullptr));
    EXPECT_EQ(test::try_create(umfFileMemoryProviderOps(), nullptr), kArg);
    EXPECT_EQ(try_create(make_file_params(file.path(), static_cast<umf_memory_visibility_t>(3))),
              kArg);
    EXPECT_EQ(try_create(make_file_params(file.path() + "/absent/file")), kArg);
    EXPECT_EQ(try_create(make_file_params(file.path() + std::string(5000, 'x'))), kArg);
    EXPECT_EQ(try_create(make_file_params(".")), kArg);

    const FileParams params = make_file_params(file.path());
    EXPECT_EQ(umfFileMemoryProviderParamsSetPath(params.get(), ""), kArg);
    EXPECT_EQ(name_of(make_provider(umfFileMemoryProviderOps(), params.get())), "FILE");
    EXPECT_OK(umfFileMemoryProviderParamsSetName(params.get(), "journal"));
    EXPECT_EQ(name_of(make_provider(umfFileMemoryProviderOps(), params.get())), "journal");
    EXPECT_OK(umfFileMemoryProviderParamsSetProtection(params.get(), 0x10));
    EXPECT_EQ(try_create(params), kArg);
}

TEST(DevDaxParams, AreCheckedWithoutADevice) {
    const TemporaryFile file;
    file.append("text");
    umf_devdax_memory_provider_params_handle_t raw = nullptr;
    EXPECT_EQ(umfDevDaxMemoryProviderParamsCreate(nullptr, kMiB, &raw), kArg);
    EXPECT_EQ(umfDevDaxMemoryProviderParamsCreate("", kMiB, &raw), kArg);
    const std::string absent = "/dev/dax" + unique_name();
    const DevDaxParams params = make_devdax_params(absent, 0);
    EXPECT_EQ(umfDevDaxMemoryProviderParamsSetProtection(params.get(), 0), kArg);
    EXPECT_EQ(umfDevDaxMemoryProviderParamsSetProtection(params.get(), 16), kArg);
    EXPECT_OK(umfDevDaxMemoryProviderParamsSetProtection(params.get(), 15));
    EXPECT_EQ(test::try_create(umfDevDaxMemoryProviderOps(), params.get()), kArg);
    for (const std::string& path : {absent, file.path()}) {
        EXPECT_OK(umfDevDaxMemoryProviderParamsSetDeviceDax(params.get(), path.c_str(), 2 * kMiB));
        EXPECT_EQ(test::try_create(umfDevDaxMemoryProviderOps(), params.get()),
                  kOnWindows ? kUnsupported : kArg);
    }
    EXPECT_EQ(file.read(), "text");
}

class FileMemory : public testing::TestWithParam<umf_memory_visibility_t> {
protected:
    Provider create() const { return make_file_provider(file_.path(), GetParam()); }

    TemporaryFile file_{"", " with spaces, żółć and %s"};
};

TEST_P(FileMemory, RefusesBadRequests) {
    const Provider provider = create();
    EXPECT_EQ(try_allocate(provider, 0), kArg);
    EXPECT_EQ(try_allocate(provider, SIZE_MAX), kArg);
    EXPECT_EQ(try_allocate(provider, SIZE_MAX / 2), kUnknown);
    EXPECT_EQ(try_allocate(provider, size_t{1} << 55), kUnknown);
    EXPECT_EQ(try_allocate(provider, 64, 3 * page_size()), kAlign);
    EXPECT_EQ(try_allocate(provider, 64, size_t{1} << 62), kSpecific);
    expect_native_error(provider, UMF_FILE_RESULT_ERROR_ALLOC_FAILED, "memory allocation failed");
    EXPECT_EQ(file_.length(), 2 * kMiB);

    void* ptr = allocate(provider, 100);
    EXPECT_EQ(umfMemoryProviderFree(provider.get(), ptr, 101), kArg);
    EXPECT_EQ(umfMemoryProviderFree(provider.get(), offset_by(ptr, 1), 0), kArg);
    EXPECT_EQ(umfMemoryProviderPurgeLazy(provider.get(), ptr, 100), kUnsupported);
    EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, 0));
    EXPECT_EQ(umfMemoryProviderFree(provider.get(), ptr, 0), kArg);
}

TEST_P(FileMemory, NeverTouchesWhatTheFileHeldAndLeavesItAsItWas) {
    std::string held;
    for (const size_t more : {size_t{0}, size_t{100}, 2 * kMiB - 101, size_t{1}, 3 * kMiB + 7}) {
        held += patterned(more, more);
        file_.append(patterned(more, more));
        Provider provider = create();
        EXPECT_GE(file_.length(), std::max(held.size(), 2 * kMiB));
        for (const size_t size : {size_t{1}, kMiB, 5 * kMiB + 1}) {
            void* ptr = allocate(provider, size);
            ASSERT_NE(ptr, nullptr);
            fill_pattern(ptr, size, 7);
            EXPECT_OK(umfMemoryProviderPurgeForce(provider.get(), ptr, size));
            EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, size));
        }
        provider.reset();
        ASSERT_EQ(file_.length(), held.size());
        EXPECT_TRUE(file_.read() == held);
    }
}

TEST_P(FileMemory, KeepsWhatAnotherProgramAppendsMeanwhile) {
    Provider provider = create();
    EXPECT_OK(try_allocate(provider, 3 * kMiB));
    const size_t offset = file_.length();
    file_.append("appended");
    void* ptr = allocate(provider, 4 * kMiB);
    ASSERT_NE(ptr, nullptr);
    fill_pattern(ptr, 4 * kMiB, 1);
    EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, 0));
    provider.reset();
    EXPECT_EQ(file_.read().substr(offset), "appended");
}

TEST_P(FileMemory, EverLargerBlocksReuseTheFile) {
    const Provider provider = create();
    for (size_t size = kMiB; size <= 24 * kMiB; size += kMiB) {
        EXPECT_OK(try_allocate(provider, size));
        EXPECT_LE(file_.length(), std::max(size, 2 * kMiB));
    }
}

TEST_P(FileMemory, AForcedPurgeZeroesExactlyItsBytes) {
    const Provider provider = create();
    const size_t page = page_size();
    void* ptr = allocate(provider, 3 * page);
    ASSERT_NE(ptr, nullptr);
    std::memset(ptr, 1, 3 * page);
    EXPECT_OK(umfMemoryProviderPurgeForce(provider.get(), offset_by(ptr, page), page + 64));
    EXPECT_TRUE(is_zeroed(offset_by(ptr, page), page + 64));
    EXPECT_EQ(static_cast<char*>(ptr)[page - 1] + static_cast<char*>(ptr)[2 * page + 64], 2);

    const auto foreign = map_pages(page, Access::kReadWrite);
    EXPECT_EQ(umfMemoryProviderPurgeForce(provider.get(), foreign.get(), page), kSpecific);
    EXPECT_EQ(umfMemoryProviderPurgeForce(provider.get(), offset_by(ptr, 1), page), kSpecific);
    expect_native_error(provider, UMF_FILE_RESULT_ERROR_PURGE_FORCE_FAILED, "force purging failed");
}

INSTANTIATE_TEST_SUITE_P(Each, FileMemory,
                         testing::Values(UMF_MEM_MAP_PRIVATE, UMF_MEM_MAP_SHARED));

TEST(PrivateFile, HasNoIpcAndWritesNothing) {
    const TemporaryFile file;
    Provider provider = make_file_provider(file.path(), UMF_MEM_MAP_PRIVATE);
    size_t size = 0;
    EXPECT_EQ(umfMemoryProviderGetIPCHandleSize(provider.get(), &size), kArg);
    void* ptr = allocate(provider, kMiB);
    ASSERT_NE(ptr, nullptr);
    fill_pattern(ptr, kMiB, 1);
    EXPECT_TRUE(is_zeroed(file.read().data(), file.length()));
    provider.reset();
    EXPECT_EQ(access_at(ptr), Access::kNone);
    EXPECT_EQ(file.length(), 0U);
}

class FilePool : public testing::TestWithParam<Pairing> {};

TEST_P(FilePool, BlocksLiveAtDestroyKeepTheirBytesForGood) {
    const TemporaryFile file;
    Provider provider = make_file_provider(file.path());
    Pool pool = GetParam().pool.make(provider.get(), 0);
    for (const size_t size : {size_t{1000}, 3 * kMiB}) {
        void* ptr = umfPoolMalloc(pool.get(), size);
        ASSERT_NE(ptr, nullptr);
        fill_pattern(ptr, size, size);
    }
    // Neither a later pool on the provider nor a later provider may hand them out.
    for (int round = 0; round < 2; ++round) {
        pool.reset();
        pool = GetParam().pool.make(provider.get(), 0);
        for (const size_t size : {size_t{1000}, 3 * kMiB}) {
            void* ptr = umfPoolMalloc(pool.get(), size);
            ASSERT_NE(ptr, nullptr);
            fill_pattern(ptr, size, 1);
            EXPECT_OK(umfPoolFree(pool.get(), ptr));
        }
        pool.reset();
        provider = make_file_provider(file.path());
    }
    provider.reset();
    const std::string bytes = file.read();
    EXPECT_NE(bytes.find(patterned(1000, 1000)), std::string::npos);
    EXPECT_NE(bytes.find(patterned(3 * kMiB, 3 * kMiB)), std::string::npos);
}

TEST_P(FilePool, LeavesNothingBehindIfEveryBlockWasFreed) {
    const TemporaryFile file;
    for (int run = 0; run < 3; ++run) {
        Provider provider = make_file_provider(file.path());
        Pool pool = GetParam().pool.make(provider.get(), 0);
        for (const size_t size : {size_t{64}, 100 * kKiB, 3 * kMiB}) {
            void* ptr = umfPoolMalloc(pool.get(), size);
            ASSERT_NE(ptr, nullptr);
            EXPECT_OK(umfPoolFree(pool.get(), ptr));
        }
        pool.reset();
        provider.reset();
        EXPECT_EQ(file.length(), 0U);
    }
}

TEST_P(FilePool, LeavesNothingOfWhatAnEndedThreadHadCached) {
    const TemporaryFile file;
    Provider provider = make_file_provider(file.path());
    Pool pool = GetParam().pool.make(provider.get(), 0);
    on_another_thread([&] {
        std::vector<void*> blocks(8);
        for (void*& block : blocks) {
            block = umfPoolMalloc(pool.get(), 32 * kKiB);
        }
        for (void* block : blocks) {
            EXPECT_OK(umfPoolFree(pool.get(), block));
        }
    });
    pool.reset();
    provider.reset();
    EXPECT_EQ(file.length(), 0U);
}

std::vector<PoolKind> pool_kinds() {
    std::vector<PoolKind> kinds = core_pool_kinds();
    kinds.push_back({"KeepAll", [](umf_memory_provider_handle_t provider, auto flags) {
                         return make_scalable_pool(provider, {.keep_all = true}, flags);
                     }});
    return kinds;
}

INSTANTIATE_TEST_SUITE_P(Each, FilePool,
                         testing::ValuesIn(pairings(pool_kinds(), {shared_file_kind()})),
                         pairing_name);

TEST(SharedFile, ProvidersThatComeAndGoNeverOverlap) {
    const TemporaryFile file;
    on_threads(4, [&](size_t thread) {
        for (uint64_t round = 0; round < 8; ++round) {
            const Provider provider = make_file_provider(file.path());
            const uint64_t seed = 100 * thread + 2 * round;
            const size_t size = (1 + round % 3) * kMiB;
            const std::array<void*, 2> blocks = {allocate(provider, size),
                                                 allocate(provider, size)};
            ASSERT_TRUE(blocks[0] != nullptr && blocks[1] != nullptr);
            fill_pattern(blocks[0], size, seed);
            fill_pattern(blocks[1], size, seed + 1);
            for (size_t index = 0; index < 2; ++index) {
                EXPECT_TRUE(has_pattern(blocks.at(index), size, seed + index));
                EXPECT_OK(umfMemoryProviderFree(provider.get(), blocks.at(index), size));
            }
        }
    });
}

TEST(SharedFile, BlobsNameTheirFileAndTheirBytes) {
    const TemporaryFile file;
    const TemporaryFile other_file;
    const Provider provider = make_file_provider(file.path());
    const Provider other = make_file_provider(other_file.path());
    size_t blob_size = 0;
    ASSERT_OK(umfMemoryProviderGetIPCHandleSize(provider.get(), &blob_size));
    std::vector<char> blob(blob_size);
    void* ptr = allocate(provider, 10000);
    ASSERT_NE(ptr, nullptr);
    void* upper = offset_by(ptr, 5001);
    fill_pattern(upper, 4999, 1);
    EXPECT_EQ(umfMemoryProviderGetIPCHandle(provider.get(), upper, 4999, blob.data()), kArg);
    ASSERT_OK(umfMemoryProviderAllocationSplit(provider.get(), ptr, 10000, 5001));
    ASSERT_OK(umfMemoryProviderGetIPCHandle(provider.get(), upper, 4999, blob.data()));

    void* seen = nullptr;
    ASSERT_OK(umfMemoryProviderOpenIPCHandle(other.get(), blob.data(), &seen));
    EXPECT_TRUE(has_pattern(seen, 4999, 1));
    EXPECT_OK(umfMemoryProviderCloseIPCHandle(other.get(), seen, 4999));
    EXPECT_EQ(umfMemoryProviderPutIPCHandle(other.get(), blob.data()), kArg);
    EXPECT_OK(umfMemoryProviderPutIPCHandle(provider.get(), blob.data()));
    EXPECT_OK(umfMemoryProviderAllocationMerge(provider.get(), ptr, upper, 10000));
}

} // namespace
} // namespace umf::test
