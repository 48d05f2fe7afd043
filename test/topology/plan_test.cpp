// The arithmetic of placement, for machines of any size.
#include "topology/placement.hpp"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace umf::topology {
namespace {

constexpr size_t kPage = 4096;
using Nodes = std::set<unsigned>;
using Partitions = std::vector<umf_numa_split_partition_t>;

struct Run {
    uint64_t pages = 0;
    Nodes nodes;
    bool operator==(const Run&) const = default;
};

using Runs = std::vector<Run>;

Runs place(Placement& placement, uint64_t pages) {
    Runs runs;
    uintptr_t next = kPage;
    const auto record = [&](Range range, Policy policy, std::span<const unsigned> ids) {
        EXPECT_EQ(policy, Policy::Bind);
        EXPECT_EQ(std::exchange(next, range.end()), range.base);
        EXPECT_NE(range.size, 0U);
        runs.push_back({range.size / kPage, {ids.begin(), ids.end()}});
        return kOk;
    };
    EXPECT_EQ(placement.place({kPage, pages * kPage}, record), kOk);
    EXPECT_EQ(next, (pages + 1) * kPage);
    return runs;
}

Runs split(const Partitions& partitions, uint64_t pages) {
    PlacementSpec spec{.mode = UMF_NUMA_MODE_SPLIT};
    EXPECT_EQ(spec.partitions.assign(partitions), kOk);
    for (const auto& partition : partitions) {
        EXPECT_EQ(spec.nodes.push_back(partition.target), kOk);
    }
    Placement placement;
    EXPECT_EQ(placement.start(spec, kPage), kOk);
    return place(placement, pages);
}

TEST(Split, EveryPageGoesToTheSharesThatOverlapIt) {
    std::mt19937 random(1);
    for (int round = 0; round < 2000; ++round) {
        Partitions partitions(1 + random() % 6);
        uint64_t total = 0;
        for (auto& [weight, target] : partitions) {
            weight = round % 4 == 0 ? UINT32_MAX - random() % 3 : 1 + random() % 9;
            target = random() % 5;
            total += weight;
        }
        const uint64_t pages = 1 + random() % 24;
        uint64_t page = 0;
        for (const auto& run : split(partitions, pages)) {
            for (const uint64_t end = page + run.pages; page < end; ++page) {
                Nodes expected;
                uint64_t sum = 0;
                for (const auto& [weight, target] : partitions) {
                    if (sum * pages < (page + 1) * total && page * total < (sum + weight) * pages) {
                        expected.insert(target);
                    }
                    sum += weight;
                }
                ASSERT_EQ(run.nodes, expected) << "round " << round << ", page " << page;
            }
        }
    }
}

TEST(Split, IsExactWhenPagesTimesWeightsOverflows) {
    constexpr uint64_t kThird = uint64_t{1} << 40;
    EXPECT_EQ(split({{UINT32_MAX, 7}, {UINT32_MAX, 3}, {UINT32_MAX, 7}}, 3 * kThird + 1),
              (Runs{{kThird, {7}}, {1, {3, 7}}, {kThird - 1, {3}}, {1, {3, 7}}, {kThird, {7}}}));
}

TEST(Stripes, StartWhereTheBytesSoFarLeadAndFollowTheList) {
    PlacementSpec spec{.mode = UMF_NUMA_MODE_INTERLEAVE, .part_size = kPage + 1};
    ASSERT_EQ(spec.nodes.assign(std::vector<unsigned>{5, 2, 9}), kOk);
    Placement placement;
    ASSERT_EQ(placement.start(spec, kPage), kOk);
    EXPECT_EQ(place(placement, 1), (Runs{{1, {5}}}));
    EXPECT_EQ(place(placement, 3), (Runs{{2, {5}}, {1, {2}}}));
    EXPECT_EQ(place(placement, 5), (Runs{{2, {9}}, {2, {5}}, {1, {2}}}));
}

} // namespace
} // namespace umf::topology
