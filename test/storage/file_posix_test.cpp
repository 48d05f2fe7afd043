#include "support/builtin.hpp"
#include "support/calls.hpp"
#include "support/handle.hpp"
#include "support/posix.hpp"
#include "support/storage.hpp"
#include "support/system.hpp"
#include "support/threads.hpp"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace umf::test {
namespace {

namespace fs = std::filesystem;

struct stat status_of(const TemporaryFile& file) {
    struct stat status {};
    EXPECT_EQ(stat(file.path().c_str(), &status), 0);
    return status;
}

size_t bytes_on_disk(const TemporaryFile& file) {
    return static_cast<size_t>(status_of(file).st_blocks) * 512;
}

void expect_destroy_punches_out_what_was_freed(const std::string& folder) {
    const TemporaryFile file(folder);
    Provider provider = make_file_provider(file.path());
    EXPECT_EQ(status_of(file).st_mode & 0777, 0600U);
    const std::array<void*, 3> blocks = {allocate(provider, 8 * kMiB), allocate(provider, 2 * kMiB),
                                         allocate(provider, 8 * kMiB)};
    EXPECT_GE(bytes_on_disk(file), 18 * kMiB);
    fill_pattern(blocks[1], 2 * kMiB, 1);
    EXPECT_OK(umfMemoryProviderFree(provider.get(), blocks[0], 0));
    EXPECT_OK(umfMemoryProviderFree(provider.get(), blocks[2], 0));
    provider.reset();
    ASSERT_EQ(file.length(), 10 * kMiB);
    EXPECT_LT(bytes_on_disk(file), 3 * kMiB);
    EXPECT_TRUE(has_pattern(&file.read()[8 * kMiB], 2 * kMiB, 1));
}

/// Takes all the room that there is, and uses every page of it.
void expect_full_storage_is_an_error(const std::string& folder, size_t size,
                                     const std::vector<umf_memory_visibility_t>& visibilities) {
    for (const auto visibility : visibilities) {
        const TemporaryFile file(folder);
        const Provider provider = make_file_provider(file.path(), visibility);
        std::vector<void*> blocks;
        void* ptr = nullptr;
        umf_result_t result = kOk;
        while ((result = umfMemoryProviderAlloc(provider.get(), size, 0, &ptr)) == kOk) {
            blocks.push_back(ptr);
        }
        EXPECT_EQ(result, kUnknown);
        EXPECT_NE(std::string(umfxLastErrorText()).find("make room"), std::string::npos)
            << umfxLastErrorText();
        ASSERT_GE(blocks.size(), 2U);
        EXPECT_OK(umfMemoryProviderPurgeForce(provider.get(), blocks.back(), size));
        EXPECT_GE(bytes_on_disk(file), blocks.size() * size);
        fill_pattern(blocks.back(), size, 1);
        for (void* block : blocks) {
            EXPECT_OK(umfMemoryProviderFree(provider.get(), block, size));
        }
        EXPECT_OK(try_allocate(provider, 2 * size));
    }
}

TEST(FileStorage, DestroyPunchesOutWhatWasFreed) {
    expect_destroy_punches_out_what_was_freed("");
}

class FileRelease : public testing::TestWithParam<umf_memory_visibility_t> {
protected:
    TemporaryFile file_;
};

INSTANTIATE_TEST_SUITE_P(Each, FileRelease,
                         testing::Values(UMF_MEM_MAP_PRIVATE, UMF_MEM_MAP_SHARED));

TEST_P(FileRelease, AFreeGivesBackStorageAndPagesAroundASmallBlock) {
    const Provider provider = make_file_provider(file_.path(), GetParam());
    constexpr size_t kSize = 16 * kMiB;
    constexpr size_t kBelow = kSize / 2 + 100;
    void* ptr = allocate(provider, kSize);
    ASSERT_NE(ptr, nullptr);
    fill_pattern(ptr, kSize, 1);
    void* small = offset_by(ptr, kBelow);
    fill_pattern(small, 100, 2);
    const size_t resident = resources_in_use().resident_bytes;
    ASSERT_OK(umfMemoryProviderAllocationSplit(provider.get(), ptr, kSize, kBelow));
    ASSERT_OK(umfMemoryProviderAllocationSplit(provider.get(), small, kSize - kBelow, 100));
    EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, 0));
    EXPECT_OK(umfMemoryProviderFree(provider.get(), offset_by(small, 100), 0));
    EXPECT_TRUE(has_pattern(small, 100, 2));
    EXPECT_LT(bytes_on_disk(file_), 3 * kMiB);
    if (GetParam() == UMF_MEM_MAP_PRIVATE) {
        EXPECT_LT(resources_in_use().resident_bytes + kSize / 2, resident);
    } else {
        EXPECT_NE(allocate(provider, 7 * kMiB), nullptr);
        EXPECT_GE(bytes_on_disk(file_), 7 * kMiB);
    }
}

TEST_P(FileRelease, RunsThatFreeAllAndNeverDestroyLeaveTheFileAsItWas) {
    const std::string held(3 * kMiB + 5, 'h');
    file_.append(held);
    for (int run = 0; run < 3; ++run) {
        EXPECT_TRUE(passes_in_forked_child([&] {
            const Provider provider = make_file_provider(file_.path(), GetParam());
            const std::array<void*, 3> blocks = {
                allocate(provider, 100), allocate(provider, 8 * kMiB), allocate(provider, 100)};
            for (void* block : blocks) {
                fill_pattern(block, 100, 1);
                EXPECT_OK(umfMemoryProviderFree(provider.get(), block, 0));
            }
            _exit(HasFailure() ? 1 : 0);
        }));
        ASSERT_EQ(file_.length(), held.size());
    }
    EXPECT_TRUE(file_.read() == held);
}

TEST_P(FileRelease, ThreadsThatGrowAndCutTheFileKeepTheirBytes) {
    const Provider provider = make_file_provider(file_.path(), GetParam());
    on_threads(4, [&](size_t thread) {
        for (size_t round = 0; round < 60; ++round) {
            const size_t size = 5000 + (round + thread) % 4 * kMiB;
            void* ptr = allocate(provider, size);
            ASSERT_NE(ptr, nullptr);
            fill_pattern(offset_by(ptr, size - 5000), 5000, thread);
            EXPECT_OK(try_allocate(provider, 100));
            EXPECT_TRUE(has_pattern(offset_by(ptr, size - 5000), 5000, thread));
            EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, size));
        }
    });
    EXPECT_EQ(file_.length(), 2 * kMiB);
}

TEST_P(FileRelease, OnHugetlbfsThePageIsTheMounts) {
    if (ran_in_new_process({.private_namespaces = true})) {
        return;
    }
    if (mount("none", "/dev/shm", "hugetlbfs", 0, "pagesize=2M") != 0) {
        GTEST_SKIP() << "hugetlbfs can't be mounted here";
    }
    const TemporaryFile file("/dev/shm");
    const Provider provider = make_file_provider(file.path(), GetParam());
    size_t page = 0;
    EXPECT_OK(umfMemoryProviderGetMinPageSize(provider.get(), nullptr, &page));
    EXPECT_EQ(page, 2 * kMiB);
    void* ptr = nullptr;
    if (umfMemoryProviderAlloc(provider.get(), 3 * kMiB, 0, &ptr) != kOk) {
        EXPECT_EQ(std::string(umfxLastErrorText()).find("Invalid"), std::string::npos);
        GTEST_SKIP() << "no huge pages are set aside";
    }
    fill_pattern(ptr, 3 * kMiB, 1);
    EXPECT_OK(umfMemoryProviderPurgeForce(provider.get(), ptr, 3 * kMiB));
    EXPECT_TRUE(is_zeroed(ptr, 3 * kMiB));
    EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, 0));
    EXPECT_EQ(bytes_on_disk(file), 0U);
}

TEST(FileStorage, AFullFileSystemIsAnErrorAtAllocation) {
    if (ran_in_new_process({.private_namespaces = true})) {
        return;
    }
    ASSERT_EQ(mount("tmpfs", "/dev/shm", "tmpfs", 0, "size=9m"), 0);
    expect_full_storage_is_an_error("/dev/shm", kMiB, {UMF_MEM_MAP_SHARED, UMF_MEM_MAP_PRIVATE});
}

TEST(FileStorage, WorksWhereTheFileSystemCannotReserveOrPunch) {
    if (ran_in_new_process({.private_namespaces = true})) {
        return;
    }
    ASSERT_EQ(mount("ramfs", "/dev/shm", "ramfs", 0, nullptr), 0);
    const TemporaryFile file("/dev/shm");
    Provider provider = make_file_provider(file.path());
    EXPECT_OK(try_allocate(provider, 3 * kMiB));
    EXPECT_OK(try_allocate(provider, 4 * kMiB));
    provider.reset();
    EXPECT_EQ(file.length(), 0U);
}

TEST(FileStorage, ALimitOnFileSizeIsAnErrorAndNoSignal) {
    const TemporaryFile file;
    EXPECT_TRUE(passes_in_forked_child([&] {
        rlimit limit = {3 * kMiB, 3 * kMiB};
        ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
        Provider provider = make_file_provider(file.path());
        EXPECT_EQ(try_allocate(provider, 4 * kMiB), kUnknown);
        EXPECT_OK(try_allocate(provider, 3 * kMiB));
        provider.reset();
        limit = {kMiB, kMiB};
        ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
        EXPECT_EQ(try_create(umfFileMemoryProviderOps(), make_file_params(file.path()).get()),
                  kUnknown);
    }));
}

TEST(FileStorage, OnlyARegularFileWillDo) {
    const TemporaryFile pipe;
    ASSERT_EQ(mkfifo(pipe.path().c_str(), 0600), 0);
    EXPECT_EQ(try_create(umfFileMemoryProviderOps(), make_file_params(pipe.path()).get()), kArg);
}

TEST(FileStorage, ProcessesNeverOverlapAndAKilledOnesBytesStay) {
    const TemporaryFile file;
    constexpr size_t kSize = 2 * kMiB;
    constexpr uint64_t kBlocksEach = 4;
    std::vector<std::unique_ptr<Process>> writers;
    for (uint64_t writer = 0; writer < 3; ++writer) {
        writers.push_back(start_forked([&](Channel& parent) {
            const Provider provider = make_file_provider(file.path());
            for (uint64_t block = 0; block < kBlocksEach; ++block) {
                fill_pattern(allocate(provider, kSize), kSize, writer * kBlocksEach + block);
            }
            parent.write_line("written");
            parent.read_line();
        }));
    }
    for (const auto& writer : writers) {
        EXPECT_EQ(writer->channel().read_line(), "written");
    }
    writers.clear();
    EXPECT_OK(try_allocate(make_file_provider(file.path()), kSize));
    const std::string bytes = file.read();
    ASSERT_EQ(bytes.size(), 3 * kBlocksEach * kSize);
    for (uint64_t seed = 0; seed < 3 * kBlocksEach; ++seed) {
        size_t copies = 0;
        for (size_t offset = 0; offset < bytes.size(); offset += kSize) {
            copies += has_pattern(&bytes[offset], kSize, seed) ? 1 : 0;
        }
        EXPECT_EQ(copies, 1U) << "block " << seed;
    }
}

TEST(FileIpc, ARelativePathOpensFromAnywhereUntilTheFileIsReplaced) {
    const TemporaryFile file("", " größe");
    EXPECT_TRUE(passes_in_forked_child([&] {
        fs::current_path(fs::path(file.path()).parent_path());
        const Provider provider = make_file_provider(fs::path(file.path()).filename());
        fs::current_path("/");
        const Pool pool = make_disjoint_pool(provider.get());
        void* ptr = umfPoolMalloc(pool.get(), 100);
        ASSERT_NE(ptr, nullptr);
        fill_pattern(ptr, 100, 1);
        const HandleBytes handle = export_handle(ptr);
        EXPECT_TRUE(passes_in_forked_child([&] {
            void* seen = nullptr;
            size_t size = 0;
            ASSERT_OK(umfxIPCOpen(handle.data(), handle.size(), 0, &seen, &size));
            EXPECT_TRUE(has_pattern(seen, 100, 1));
        }));
        fs::remove(file.path());
        EXPECT_EQ(try_open(pool, handle), kArg);
        file.append(std::string(4 * kMiB, 'x'));
        EXPECT_EQ(try_open(pool, handle), kArg);
    }));
}

TEST(FileFork, AChildLeavesItsParentsSharedFileAlone) {
    const TemporaryFile file;
    Provider provider = make_file_provider(file.path());
    void* ptr = allocate(provider, kMiB);
    ASSERT_NE(ptr, nullptr);
    fill_pattern(ptr, kMiB, 1);
    EXPECT_TRUE(passes_in_forked_child([&] {
        EXPECT_EQ(try_allocate(provider, kMiB), kUnsupported);
        EXPECT_EQ(umfMemoryProviderPurgeForce(provider.get(), ptr, kMiB), kUnsupported);
        EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, kMiB));
        provider.reset();
    }));
    EXPECT_EQ(file.length(), 2 * kMiB);
    EXPECT_TRUE(has_pattern(ptr, kMiB, 1));
}

TEST(FileFork, AChildKeepsItsPrivateMemoryAfterItsParentsDestroy) {
    const TemporaryFile file;
    Provider provider = make_file_provider(file.path(), UMF_MEM_MAP_PRIVATE);
    void* ptr = allocate(provider, kMiB);
    ASSERT_NE(ptr, nullptr);
    fill_pattern(ptr, kMiB, 1);
    void* large = allocate(provider, 4 * kMiB);
    fill_pattern(large, 4 * kMiB, 3);
    const auto child = start_forked([&](Channel& parent) {
        parent.read_line();
        EXPECT_TRUE(has_pattern(large, 4 * kMiB, 3));
        EXPECT_TRUE(has_pattern(ptr, kMiB, 1));
        fill_pattern(allocate(provider, 5 * kMiB), 5 * kMiB, 2);
        provider.reset();
    });
    EXPECT_OK(umfMemoryProviderFree(provider.get(), large, 0));
    provider.reset();
    child->channel().write_line("destroyed");
    EXPECT_EQ(child->wait(), 0);
    EXPECT_EQ(bytes_on_disk(file), 0U);
}

class OnDaxFileSystem : public testing::Test {
protected:
    void SetUp() override {
        if (const std::string reason = fsdax_kind().skip_reason(); !reason.empty()) {
            GTEST_SKIP() << reason;
        }
    }
};

/// The kernel's flags for the mapping that starts at an address.
std::string flags_of_mapping(const void* ptr) {
    std::ifstream maps("/proc/self/smaps");
    std::string line;
    while (std::getline(maps, line) &&
           std::strtoull(line.c_str(), nullptr, 16) != address_of(ptr)) {
    }
    while (std::getline(maps, line) && !line.starts_with("VmFlags:")) {
    }
    return line;
}

TEST_F(OnDaxFileSystem, SharedMemoryIsSynchronousOnBothSidesWithLargePages) {
    const TemporaryFile file(fsdax_folder());
    file.append("held");
    Provider provider = make_file_provider(file.path());
    size_t page = 0;
    EXPECT_OK(umfMemoryProviderGetMinPageSize(provider.get(), nullptr, &page));
    EXPECT_EQ(page, 2 * kMiB);
    Pool pool = make_pool(umfProxyPoolOps(), provider.get());
    void* ptr = umfPoolMalloc(pool.get(), 100);
    ASSERT_NE(ptr, nullptr);
    fill_pattern(ptr, 100, 1);
    void* seen = must_open(pool, export_handle(ptr));
    for (const void* mapping : {ptr, seen}) {
        EXPECT_EQ(address_of(mapping) % page, 0U);
        EXPECT_NE(flags_of_mapping(mapping).find(" sf"), std::string::npos);
    }
    EXPECT_OK(umfCloseIPCHandle(seen));
    EXPECT_OK(umfPoolFree(pool.get(), ptr));
    pool.reset();
    provider.reset();
    EXPECT_EQ(file.read(), "held");
}

TEST_F(OnDaxFileSystem, DestroyPunchesOutWhatWasFreed) {
    expect_destroy_punches_out_what_was_freed(fsdax_folder());
}

TEST_F(OnDaxFileSystem, BeingFullIsAnErrorAtAllocation) {
    if (fs::space(fsdax_folder()).capacity > kGiB) {
        GTEST_SKIP() << "only a file system of up to 1 GiB is filled for a test";
    }
    expect_full_storage_is_an_error(fsdax_folder(), 8 * kMiB, {UMF_MEM_MAP_SHARED});
}

TEST(FileCutShort, DoesNotGrowAgainOverItsLiveBlocks) {
    const TemporaryFile file;
    const Provider provider = make_file_provider(file.path());
    ASSERT_NE(allocate(provider, 4 * kMiB), nullptr);
    fs::resize_file(file.path(), kMiB);
    EXPECT_EQ(try_allocate(provider, 8 * kMiB), kUnknown);
    EXPECT_EQ(file.length(), kMiB);
}

} // namespace
} // namespace umf::test
