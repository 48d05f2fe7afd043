// Runs with a first tier of 2 MiB, and a second that is a scratch file or, in the guest, node 3.
#include "support/pattern.hpp"
#include "support/posix.hpp"
#include "support/results.hpp"

#include <umf/ext/tiers.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include <linux/mempolicy.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace umf::test {
namespace {

size_t tier_of(const void* block) {
    umf_memory_pool_handle_t pool = nullptr;
    size_t tier = SIZE_MAX;
    EXPECT_OK(umfPoolByPtr(block, &pool));
    EXPECT_OK(umfxTieredPoolTierOf(pool, block, &tier));
    return tier;
}

class ProxyTiers : public testing::Test {
protected:
    static size_t size_of(size_t index) { return index % 100 == 0 ? 200000 : 1 + index; }

    void SetUp() override {
        for (size_t index = 0; index < blocks_.size(); ++index) {
            blocks_[index] = std::malloc(size_of(index));
            fill_pattern(blocks_[index], size_of(index), index);
        }
    }

    void TearDown() override { std::ranges::for_each(blocks_, std::free); }

    bool intact() const {
        size_t index = 0;
        return std::ranges::all_of(blocks_, [&](const void* block) {
            const size_t seed = index++;
            return has_pattern(block, size_of(seed), seed);
        });
    }

    std::vector<void*> blocks_ = std::vector<void*>(3000);
};

TEST_F(ProxyTiers, MallocSpillsAndComesBack) {
    EXPECT_EQ(tier_of(blocks_[1]), 0U);
    EXPECT_EQ(tier_of(blocks_.back()), 1U);
    blocks_[2] = std::realloc(blocks_[2], 3 * kMiB);
    EXPECT_EQ(tier_of(blocks_[2]), 1U);
    EXPECT_TRUE(intact());
    for (void*& block : blocks_) {
        std::free(std::exchange(block, nullptr));
    }
    EXPECT_EQ(tier_of(blocks_[0] = std::calloc(1, 300000)), 0U);
}

TEST_F(ProxyTiers, ParentAndChildKeepTheirOwnBytes) {
    const auto child = start_forked([&](Channel& parent) {
        parent.read_line();
        EXPECT_TRUE(intact());
        TearDown();
        std::ranges::generate(blocks_, [] { return std::calloc(1, 4000); });
        EXPECT_EQ(tier_of(blocks_.back()), 1U);
    });
    fill_pattern(blocks_.back(), 100, 7);
    child->channel().write_line("go");
    EXPECT_EQ(child->wait(), 0);
    EXPECT_TRUE(has_pattern(blocks_.back(), 100, 7));
    fill_pattern(blocks_.back(), size_of(blocks_.size() - 1), blocks_.size() - 1);
    EXPECT_TRUE(intact());
}

TEST_F(ProxyTiers, SpilledPagesLieWhereTheSettingSays) {
    if (const char* setting = std::getenv("UMF_PROXY");
        setting != nullptr && std::string(setting).find("node") != std::string::npos) {
        int node = -1;
        ASSERT_EQ(syscall(SYS_get_mempolicy, &node, nullptr, 0, blocks_.back(),
                          MPOL_F_NODE | MPOL_F_ADDR),
                  0);
        EXPECT_EQ(node, 3);
        return;
    }
    std::ifstream maps("/proc/self/maps");
    std::string line;
    while (std::getline(maps, line) && std::stoull(line.substr(line.find('-') + 1), nullptr, 16) <=
                                           address_of(blocks_.back())) {
    }
    EXPECT_NE(line.find("/test/proxy/"), std::string::npos) << line;
}

TEST(ProxyTiersSetting, EndsAProgramWhoseTiersAreUnusable) {
    for (const char* setting : {"tier=memory:1MiBB", "tier=disk", "tier=memory:", "tier=node",
                                "tier=node4000", "tier=memory:1M, tier=/no/such/folder"}) {
        const auto process =
            Process::start({"/proc/self/exe", "--gtest_list_tests"},
                           {.environment = {{"UMF_PROXY", setting}}, .capture_errors = true});
        EXPECT_TRUE(process->channel().read_line().value_or("").starts_with("libumf_proxy: "));
        EXPECT_EQ(process->wait(), 255) << setting;
    }
}

} // namespace
} // namespace umf::test
