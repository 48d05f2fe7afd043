#include "pages.hpp"
#include "support/calls.hpp"
#include "support/handle.hpp"

#include <fstream>

namespace umf::test {
namespace {

/// The number after a label, from the first line that starts with `after` on.
size_t figure(const char* path, const std::string& label, const std::string& after = "") {
    std::ifstream file(path);
    std::string line;
    bool has_started = false;
    while (std::getline(file, line)) {
        has_started |= line.starts_with(after);
        if (has_started && line.starts_with(label)) {
            return std::stoul(line.substr(label.size()));
        }
    }
    return 0;
}

size_t bytes_of_mapping(const void* ptr, const std::string& label) {
    std::ostringstream start;
    start << std::hex << address_of(ptr) << '-';
    return figure("/proc/self/smaps", label, start.str()) * kKiB;
}

size_t available_huge_pages() {
    return figure("/proc/meminfo", "HugePages_Free:") - figure("/proc/meminfo", "HugePages_Rsvd:");
}

TEST(TransparentHugePages, BackLargeAllocations) {
    std::string setting;
    std::getline(std::ifstream("/sys/kernel/mm/transparent_hugepage/enabled"), setting);
    if (setting.empty() || setting.find("[never]") != std::string::npos) {
        GTEST_SKIP() << "this system has transparent huge pages turned off";
    }
    size_t huge = 0;
    ASSERT_OK(umfxGetHugePageSize(UMFX_HUGE_PAGES_TRANSPARENT, &huge));
    const Provider provider = make_numa_provider({.huge_pages = UMFX_HUGE_PAGES_TRANSPARENT});
    size_t page = 0;
    EXPECT_OK(umfMemoryProviderGetMinPageSize(provider.get(), nullptr, &page));
    EXPECT_EQ(page, page_size());
    EXPECT_OK(umfMemoryProviderGetRecommendedPageSize(provider.get(), huge, &page));
    EXPECT_EQ(page, huge);
    EXPECT_OK(try_allocate(provider, 100));
    EXPECT_EQ(try_allocate(provider, SIZE_MAX), kSpecific);
    EXPECT_EQ(try_allocate(provider, huge, SIZE_MAX / page_size() * page_size()), kSpecific);

    const size_t size = 8 * huge + 1;
    void* ptr = allocate(provider, size, 3 * page_size());
    ASSERT_NE(ptr, nullptr);
    EXPECT_EQ(address_of(ptr) % (3 * huge), 0U);
    fill_pattern(ptr, size, 1);
    EXPECT_GE(bytes_of_mapping(ptr, "AnonHugePages:"), huge);
    EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, size));
}

class ExplicitHugePages : public testing::TestWithParam<umf_memory_visibility_t> {
protected:
    void SetUp() override {
        if (umfxGetHugePageSize(UMFX_HUGE_PAGES_EXPLICIT, &huge_) != kOk) {
            GTEST_SKIP() << umfxLastErrorText();
        }
    }

    static Provider make(NumaConfig numa = {}) {
        numa.huge_pages = UMFX_HUGE_PAGES_EXPLICIT;
        return make_numa_provider(numa, {.visibility = GetParam()});
    }

    static void expect_too_few(const Provider& provider, size_t size) {
        void* ptr = nullptr;
        ASSERT_EQ(umfMemoryProviderAlloc(provider.get(), size, 0, &ptr), kSpecific);
        EXPECT_NE(std::string(umfxLastErrorText()).find("vm.nr_hugepages"), std::string::npos);
        expect_native_error(provider, UMF_OS_RESULT_ERROR_ALLOC_FAILED, "memory allocation failed");
    }

    size_t huge_ = 0;
};

TEST_P(ExplicitHugePages, RunningOutIsAnErrorThatNamesTheRemedy) {
    expect_too_few(make(), size_t{1} << 43);
    EXPECT_EQ(try_create({.huge_pages = UMFX_HUGE_PAGES_EXPLICIT},
                         {.visibility = UMF_MEM_MAP_SHARED, .shm_name = unique_name()}),
              kUnsupported);
}

/// These use up the reserve.
class GuestHugePages : public ExplicitHugePages {
protected:
    void SetUp() override {
        if (!in_guest()) {
            GTEST_SKIP() << "scripts/test guest runs this";
        }
        ExplicitHugePages::SetUp();
        ASSERT_EQ(available_huge_pages(), kReserve);
    }

    static constexpr size_t kReserve = 32;
};

TEST_P(GuestHugePages, AreTakenAtAllocationAndGoBackOnFree) {
    const Provider provider = make();
    void* ptr = allocate(provider, 2 * huge_ + 1, 8 * huge_);
    ASSERT_NE(ptr, nullptr);
    EXPECT_EQ(address_of(ptr) % (8 * huge_), 0U);
    EXPECT_EQ(bytes_of_mapping(ptr, "KernelPageSize:"), huge_);
    EXPECT_TRUE(is_zeroed(ptr, 3 * huge_));
    fill_pattern(ptr, 3 * huge_, 1);
    EXPECT_OK(umfMemoryProviderPurgeForce(provider.get(), ptr, huge_));
    EXPECT_TRUE(is_zeroed(ptr, huge_));
    EXPECT_EQ(available_huge_pages(), kReserve - 3);
    expect_too_few(provider, (kReserve - 2) * huge_);
    EXPECT_OK(try_allocate(provider, (kReserve - 3) * huge_));

    EXPECT_EQ(umfMemoryProviderAllocationSplit(provider.get(), ptr, 2 * huge_ + 1, 4096), kArg);
    EXPECT_OK(umfMemoryProviderAllocationSplit(provider.get(), ptr, 2 * huge_ + 1, huge_));
    EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, huge_));
    EXPECT_OK(umfMemoryProviderFree(provider.get(), offset_by(ptr, huge_), huge_ + 1));
    EXPECT_EQ(available_huge_pages(), kReserve);
}

TEST_P(GuestHugePages, OneNodeRunningOutIsAnErrorAndNoSignal) {
    const Provider provider = make({UMF_NUMA_MODE_BIND, {3}});
    expect_too_few(provider, (kReserve / 4 + 1) * huge_);
    EXPECT_EQ(available_huge_pages(), kReserve);
    EXPECT_OK(try_allocate(provider, kReserve / 4 * huge_));
}

TEST_P(GuestHugePages, AreSplitBetweenNodesWhole) {
    const Provider provider = make({UMF_NUMA_MODE_SPLIT, {3, 2}});
    const Pool pool = make_scalable_pool(provider.get());
    void* ptr = umfPoolMalloc(pool.get(), 4 * huge_);
    ASSERT_NE(ptr, nullptr) << umfxLastErrorText();
    EXPECT_EQ(node_at(ptr), 3U);
    EXPECT_EQ(node_at(offset_by(ptr, 3 * huge_)), 2U);
    if (GetParam() == UMF_MEM_MAP_SHARED) {
        fill_pattern(ptr, 4 * huge_, 1);
        void* seen = must_open(pool, export_handle(ptr));
        EXPECT_TRUE(seen != nullptr && has_pattern(seen, 4 * huge_, 1));
        EXPECT_EQ(bytes_of_mapping(seen, "KernelPageSize:"), huge_);
    }
}

const auto visibilities = testing::Values(UMF_MEM_MAP_PRIVATE, UMF_MEM_MAP_SHARED);
INSTANTIATE_TEST_SUITE_P(Each, ExplicitHugePages, visibilities);
INSTANTIATE_TEST_SUITE_P(Each, GuestHugePages, visibilities);

} // namespace
} // namespace umf::test
