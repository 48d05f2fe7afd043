// Where the OS provider's allocations lie, and how many of the process's mappings they take.
#include "support/builtin.hpp"
#include "support/calls.hpp"
#include "support/pairing.hpp"
#include "support/pattern.hpp"
#include "support/posix.hpp"
#include "support/system.hpp"
#include "support/threads.hpp"

#include <umf/ext/proxy.h>

#include <sys/mman.h>

#include <fstream>
#include <random>

namespace umf::test {
namespace {

constexpr size_t kModestMappings = 8192;

size_t address_space_in_use() {
    size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    return pages * page_size();
}

Provider make_heap_provider() {
    const OsParams params = make_os_params({.visibility = UMF_MEM_MAP_SHARED});
    EXPECT_OK(umfxOsMemoryProviderParamsSetCopyOnFork(params.get(), true));
    return make_provider(umfOsMemoryProviderOps(), params.get());
}

class OsMappings : public testing::TestWithParam<umf_memory_visibility_t> {
protected:
    void SetUp() override {
        if (kThreadSanitized) {
            GTEST_SKIP() << "ThreadSanitizer chooses all addresses itself";
        }
    }

    std::vector<void*> allocate_many(size_t count, size_t size, size_t alignment = 0) const {
        std::vector<void*> blocks(count);
        for (void*& block : blocks) {
            block = allocate(provider_, size, alignment);
        }
        return blocks;
    }

    void free_each(std::vector<void*>& blocks, size_t step, size_t size) const {
        for (size_t index = 0; index < blocks.size(); index += step) {
            ASSERT_OK(
                umfMemoryProviderFree(provider_.get(), std::exchange(blocks[index], {}), size));
        }
    }

    Provider provider_ = make_os_provider({GetParam()});
};

INSTANTIATE_TEST_SUITE_P(Each, OsMappings,
                         testing::Values(UMF_MEM_MAP_PRIVATE, UMF_MEM_MAP_SHARED));

TEST_P(OsMappings, LargeAllocationsAscendAndMergeAndTheirPlacesAreReused) {
    const Provider rival = make_os_provider({GetParam()});
    void* first = allocate(provider_, kMiB);
    size_t total = kMiB;
    for (const size_t size : {kMiB, 3 * kMiB, 40 * kMiB + page_size(), kMiB}) {
        EXPECT_OK(try_allocate(rival, size));
        void* next = allocate(provider_, size);
        ASSERT_EQ(next, offset_by(first, total));
        total += size;
        EXPECT_OK(umfMemoryProviderAllocationMerge(provider_.get(), first, next, total));
    }
    EXPECT_OK(umfMemoryProviderFree(provider_.get(), first, total));
    EXPECT_EQ(allocate(provider_, total), first);
    EXPECT_OK(umfMemoryProviderFree(provider_.get(), first, total));
}

TEST_P(OsMappings, AStrangersPagesInTheWayAreLeftAlone) {
    std::vector<void*> blocks = allocate_many(3, kMiB);
    ASSERT_OK(umfMemoryProviderFree(provider_.get(), blocks[1], kMiB));
    std::vector<void*> strangers = {std::exchange(blocks[1], {}), offset_by(blocks[2], kMiB)};
    for (void* place : strangers) {
        ASSERT_EQ(mmap(place, kMiB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                  place);
        fill_pattern(place, kMiB, 1);
    }
    std::vector<void*> later = allocate_many(4, kMiB);
    EXPECT_EQ(later[3], offset_by(later[2], kMiB));
    free_each(later, 1, kMiB);
    free_each(blocks, 1, kMiB);
    for (void* place : strangers) {
        EXPECT_TRUE(has_pattern(place, kMiB, 1));
        munmap(place, kMiB);
    }
}

TEST_P(OsMappings, FreeingEveryOtherBlockTakesFewMappingsAndAllComesBack) {
    constexpr size_t kSize = 64 * kKiB;
    const size_t mappings = resources_in_use().mappings;
    const size_t addresses = address_space_in_use();
    std::vector<void*> blocks = allocate_many(rounds(100'000), kSize);
    for (size_t index = blocks.size() - 100; index < blocks.size(); ++index) {
        fill_pattern(blocks[index], kSize, 1);
    }
    free_each(blocks, 2, kSize);
    EXPECT_LT(resources_in_use().mappings, mappings + kModestMappings);
    const size_t addresses_with_gaps = address_space_in_use();

    std::vector<void*> again = allocate_many(100, kSize);
    for (void* block : again) {
        EXPECT_TRUE(is_zeroed(block, kSize));
    }
    EXPECT_TRUE(has_pattern(blocks.back(), kSize, 1));
    EXPECT_TRUE(kSanitized || address_space_in_use() < addresses_with_gaps + 8 * kMiB);
    free_each(again, 1, kSize);
    free_each(blocks, 1, kSize);
    EXPECT_TRUE(kSanitized || address_space_in_use() < addresses + 64 * kMiB);
}

TEST_P(OsMappings, GapsThatAlignmentLeavesTakeFewMappings) {
    const size_t mappings = resources_in_use().mappings;
    std::vector<void*> blocks = allocate_many(rounds(20'000), page_size(), 4 * page_size());
    EXPECT_LT(resources_in_use().mappings, mappings + kModestMappings);
    free_each(blocks, 1, page_size());
    EXPECT_LT(resources_in_use().mappings, mappings + 100);
}

TEST_P(OsMappings, ThreadsThatReuseGapsGetFreshPagesOfTheirOwn) {
    std::vector<void*> blocks = allocate_many(12'000, 2 * page_size());
    free_each(blocks, 2, 2 * page_size());
    on_threads(4, [&](size_t thread) {
        std::mt19937 random(static_cast<unsigned>(thread));
        std::array<std::pair<void*, size_t>, 32> held{};
        const auto let_go = [&](void* block, size_t size) {
            EXPECT_TRUE(has_pattern(block, size, address_of(block)));
            EXPECT_OK(umfMemoryProviderFree(provider_.get(), block, size));
        };
        for (size_t round = 0; round < rounds(2000); ++round) {
            auto& [block, size] = held.at(random() % held.size());
            let_go(block, size);
            size = (1 + random() % 3) * page_size();
            block = allocate(provider_, size);
            ASSERT_TRUE(block != nullptr && is_zeroed(block, size));
            fill_pattern(block, size, address_of(block));
        }
        for (const auto& [block, size] : held) {
            let_go(block, size);
        }
    });
    free_each(blocks, 1, 2 * page_size());
}

TEST_P(OsMappings, ALimitOnAddressesCountsOnlyWhatIsAllocated) {
    if (kSanitized) {
        GTEST_SKIP() << "sanitizers don't work under ulimit -v";
    }
    EXPECT_TRUE(passes_in_forked_child([&] {
        const Provider provider = make_os_provider({GetParam()});
        const rlim_t most = address_space_in_use() + 256 * kMiB;
        const rlimit limit = {most, most};
        ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
        EXPECT_OK(try_allocate(provider, 200 * kMiB));
        EXPECT_EQ(try_allocate(provider, 300 * kMiB), kSpecific);
        EXPECT_NE(map_pages(200 * kMiB, Access::kNone), nullptr);
    }));
}

TEST(SharedHeapMappings, AForkedChildHasAsFewAsItsParent) {
    if (kThreadSanitized) {
        GTEST_SKIP() << "ThreadSanitizer chooses all addresses itself";
    }
    const Provider provider = make_heap_provider();
    std::vector<void*> blocks(rounds(20'000));
    for (void*& block : blocks) {
        block = allocate(provider, page_size());
    }
    fill_pattern(blocks.back(), page_size(), 1);
    for (size_t index = 0; index < blocks.size(); index += 2) {
        ASSERT_OK(umfMemoryProviderFree(provider.get(), blocks[index], page_size()));
    }
    const size_t mappings = resources_in_use().mappings;
    EXPECT_TRUE(passes_in_forked_child([&] {
        EXPECT_LT(resources_in_use().mappings, mappings + 100);
        EXPECT_TRUE(has_pattern(blocks.back(), page_size(), 1));
    }));
    for (size_t index = 1; index < blocks.size(); index += 2) {
        ASSERT_OK(umfMemoryProviderFree(provider.get(), blocks[index], page_size()));
    }
}

TEST(SharedMemorySize, IsRefusedWhereThatOfPrivateMemoryIs) {
    constexpr size_t kAbsurd = size_t{16} << 40U;
    if (try_allocate(make_os_provider(), kAbsurd) == kOk) {
        GTEST_SKIP() << "this system grants any amount of memory";
    }
    EXPECT_EQ(try_allocate(make_shared_os_provider(), kAbsurd), kSpecific);
    EXPECT_EQ(try_allocate(make_heap_provider(), kAbsurd), kSpecific);
}

} // namespace
} // namespace umf::test
