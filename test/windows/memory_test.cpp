// What Windows does only to whole reservations and views, done to their parts.
#include "support/builtin.hpp"
#include "support/calls.hpp"
#include "support/pattern.hpp"
#include "support/storage.hpp"
#include "support/system.hpp"
#include "windows/system_calls.hpp"

#include <windows.h>

#include <winternl.h>

namespace umf::test {
namespace {

constexpr size_t kPage = 4 * kKiB;

bool is_free(const void* ptr) {
    MEMORY_BASIC_INFORMATION region;
    return VirtualQuery(ptr, &region, sizeof region) != 0 && region.State == MEM_FREE;
}

class Pages : public testing::TestWithParam<umf_memory_visibility_t> {
protected:
    void* allocate(size_t size, size_t alignment = 0) {
        return test::allocate(provider_, size, alignment);
    }

    void free(void* ptr, size_t size) {
        EXPECT_OK(umfMemoryProviderFree(provider_.get(), ptr, size));
    }

    Provider provider_ = make_os_provider({.visibility = GetParam()});
};

TEST_P(Pages, AreFreedInAnyOrderAndTheAddressesGoWithTheLast) {
    std::array<size_t, 4> order = {0, 1, 2, 3};
    do {
        void* ptr = allocate(order.size() * kPage);
        ASSERT_TRUE(is_zeroed(ptr, order.size() * kPage));
        for (const size_t page : order) {
            fill_pattern(offset_by(ptr, page * kPage), kPage, page);
        }
        for (const size_t page : order) {
            void* start = offset_by(ptr, page * kPage);
            ASSERT_FALSE(is_free(start));
            EXPECT_TRUE(has_pattern(start, kPage, page));
            free(start, kPage);
            EXPECT_EQ(access_at(start), Access::kNone);
        }
        EXPECT_TRUE(is_free(ptr));
    } while (std::next_permutation(order.begin(), order.end()));
}

TEST_P(Pages, ThatAreInaccessibleStillKeepTheirAddresses) {
    provider_ = make_os_provider({.visibility = GetParam(), .protection = UMF_PROTECTION_NONE});
    void* ptr = allocate(2 * kPage);
    free(ptr, kPage);
    EXPECT_FALSE(is_free(offset_by(ptr, kPage)));
    free(offset_by(ptr, kPage), kPage);
    EXPECT_TRUE(is_free(ptr));
}

TEST_P(Pages, TakeAnyAlignmentAndLeaveNoAddressesBehind) {
    free(allocate(kPage), kPage);
    const Resources before = resources_in_use();
    for (const size_t alignment : {3 * kPage, 64 * kKiB, 68 * kKiB, 2 * kMiB, kGiB, 16 * kGiB}) {
        void* ptr = allocate(kPage, alignment);
        ASSERT_NE(ptr, nullptr);
        EXPECT_EQ(address_of(ptr) % alignment, 0U);
        fill_pattern(ptr, kPage, alignment);
        free(ptr, kPage);
    }
    EXPECT_TRUE(stayed_flat(before, resources_in_use(), {0, 0, kGiB}));
}

TEST_P(Pages, ArePurgedAndFreedAcrossAMerge) {
    constexpr size_t kSize = 64 * kKiB;
    std::vector<void*> blocks(32);
    std::generate(blocks.begin(), blocks.end(), [&] { return allocate(kSize); });
    std::sort(blocks.begin(), blocks.end());
    const auto lower = std::adjacent_find(blocks.begin(), blocks.end(), [&](void* low, void* high) {
        return offset_by(low, kSize) == high &&
               umfMemoryProviderAllocationMerge(provider_.get(), low, high, 2 * kSize) == kOk;
    });
    ASSERT_NE(lower, blocks.end());
    fill_pattern(*lower, 2 * kSize, 1);
    EXPECT_OK(umfMemoryProviderPurgeForce(provider_.get(), *lower, 2 * kSize));
    EXPECT_TRUE(is_zeroed(*lower, 2 * kSize));
    EXPECT_OK(umfMemoryProviderPurgeLazy(provider_.get(), *lower, 2 * kSize));
    free(*lower, 2 * kSize);
    EXPECT_TRUE(is_free(lower[0]) && is_free(lower[1]));
    blocks.erase(lower, lower + 2);
    for (void* block : blocks) {
        free(block, kSize);
    }
}

TEST_P(Pages, RunAsCodeIfAskedTo) {
    provider_ = make_os_provider(
        {.visibility = GetParam(),
         .protection = UMF_PROTECTION_READ | UMF_PROTECTION_WRITE | UMF_PROTECTION_EXEC});
    void* ptr = allocate(kPage);
    MEMORY_BASIC_INFORMATION region{};
    VirtualQuery(ptr, &region, sizeof region);
    EXPECT_EQ(region.Protect, DWORD{PAGE_EXECUTE_READWRITE});
    free(ptr, kPage);
}

ACCESS_MASK access_granted_by(HANDLE handle) {
    const auto query =
        reinterpret_cast<decltype(&NtQueryObject)>(find_symbol("ntdll.dll", "NtQueryObject"));
    PUBLIC_OBJECT_BASIC_INFORMATION facts{};
    EXPECT_EQ(query(handle, ObjectBasicInformation, &facts, sizeof facts, nullptr), 0);
    return facts.GrantedAccess;
}

// Windows wants the right to execute for such a section, which Wine does not check.
TEST_P(Pages, OfAFileRunAsCodeIfAskedTo) {
    static ACCESS_MASK granted;
    granted = 0;
    const Detour section(
        "CreateFileMappingW", +[](HANDLE file, SECURITY_ATTRIBUTES* security, DWORD protection,
                                  DWORD high, DWORD low, const wchar_t* name) {
            granted = access_granted_by(file);
            return CreateFileMappingW(file, security, protection, high, low, name);
        });
    const TemporaryFile file;
    const FileParams params = make_file_params(file.path(), GetParam());
    ASSERT_OK(umfFileMemoryProviderParamsSetProtection(
        params.get(), UMF_PROTECTION_READ | UMF_PROTECTION_WRITE | UMF_PROTECTION_EXEC));
    provider_ = make_provider(umfFileMemoryProviderOps(), params.get());
    void* ptr = allocate(kPage);
    ASSERT_NE(ptr, nullptr);
    EXPECT_NE(granted & FILE_EXECUTE, 0U);
    fill_pattern(ptr, kPage, 1);
    MEMORY_BASIC_INFORMATION region{};
    VirtualQuery(ptr, &region, sizeof region);
    EXPECT_NE(region.Protect & (PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY), 0U);
    free(ptr, kPage);
    provider_.reset();
}

OsParams numa_params(umf_memory_visibility_t visibility, umf_numa_mode_t mode,
                     std::vector<unsigned> nodes) {
    OsParams params = make_os_params({.visibility = visibility});
    EXPECT_OK(umfOsMemoryProviderParamsSetNumaMode(params.get(), mode));
    EXPECT_OK(umfOsMemoryProviderParamsSetNumaList(params.get(), nodes.data(),
                                                   static_cast<unsigned>(nodes.size())));
    return params;
}

TEST_P(Pages, AskTheSystemForTheirNode) {
    static DWORD asked;
    asked = NUMA_NO_PREFERRED_NODE;
    const Detour reservation(
        "VirtualAllocExNuma",
        +[](HANDLE process, void* at, SIZE_T size, DWORD type, DWORD protection, DWORD node) {
            return VirtualAllocExNuma(process, at, size, type, protection, asked = node);
        });
    const Detour view(
        "MapViewOfFileExNuma", +[](HANDLE section, DWORD access, DWORD high, DWORD low, SIZE_T size,
                                   void* at, DWORD node) {
            return MapViewOfFileExNuma(section, access, high, low, size, at, asked = node);
        });
    provider_ = make_provider(umfOsMemoryProviderOps(),
                              numa_params(GetParam(), UMF_NUMA_MODE_BIND, {0}).get());
    void* ptr = allocate(kPage);
    EXPECT_EQ(asked, 0U);
    free(ptr, kPage);
}

TEST_P(Pages, GoToNoMissingNodeAndAreNotSpread) {
    provider_ = make_provider(umfOsMemoryProviderOps(),
                              numa_params(GetParam(), UMF_NUMA_MODE_BIND, {1000}).get());
    void* ptr = nullptr;
    EXPECT_EQ(umfMemoryProviderAlloc(provider_.get(), kPage, 0, &ptr), kSpecific);
    for (const umf_numa_mode_t mode : {UMF_NUMA_MODE_INTERLEAVE, UMF_NUMA_MODE_SPLIT}) {
        umf_memory_provider_handle_t provider = nullptr;
        EXPECT_EQ(umfMemoryProviderCreate(umfOsMemoryProviderOps(),
                                          numa_params(GetParam(), mode, {0, 1}).get(), &provider),
                  kUnsupported);
    }
}

INSTANTIATE_TEST_SUITE_P(Windows, Pages, testing::Values(UMF_MEM_MAP_PRIVATE, UMF_MEM_MAP_SHARED));

umf_result_t try_name(const std::string& name) {
    const OsParams params = make_os_params({.visibility = UMF_MEM_MAP_SHARED, .shm_name = name});
    umf_memory_provider_handle_t provider = nullptr;
    const umf_result_t result =
        umfMemoryProviderCreate(umfOsMemoryProviderOps(), params.get(), &provider);
    const Provider owner(provider);
    return result;
}

TEST(SharedName, IsRefusedWhileAnyObjectHasIt) {
    const std::string name = unique_name();
    Provider first = make_os_provider({.visibility = UMF_MEM_MAP_SHARED, .shm_name = name});
    EXPECT_EQ(try_name(name), kArg);
    first.reset();
    EXPECT_OK(try_name(name));

    HANDLE event = CreateEventA(nullptr, TRUE, FALSE, name.c_str());
    EXPECT_EQ(try_name(name), kArg);
    CloseHandle(event);

    HANDLE section =
        CreateFileMappingA(INVALID_HANDLE_VALUE, nullptr, PAGE_READWRITE, 0, kPage, name.c_str());
    void* view = MapViewOfFile(section, FILE_MAP_WRITE, 0, 0, 0);
    fill_pattern(view, kPage, 1);
    EXPECT_EQ(try_name(name), kArg);
    EXPECT_TRUE(has_pattern(view, kPage, 1));
    UnmapViewOfFile(view);
    CloseHandle(section);
}

TEST(SharedName, IsPlainText) {
    EXPECT_EQ(try_name("Global\\" + unique_name()), kArg);
    EXPECT_OK(try_name(unique_name() + "-\xc3\xa9\xe6\x9c\xac"));
    EXPECT_OK(try_name((unique_name() + std::string(253, 'x')).substr(0, 253)));
}

TEST(SharedMemory, BeyondWhatTheSystemCouldCommitIsRefused) {
    const Provider provider = make_shared_os_provider();
    void* ptr = nullptr;
    EXPECT_EQ(umfMemoryProviderAlloc(provider.get(), size_t{1} << 45, 0, &ptr), kSpecific);
    EXPECT_NE(std::string(umfxLastErrorText()).find("at most"), std::string::npos);
}

} // namespace
} // namespace umf::test
