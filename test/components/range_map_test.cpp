// The range map against a plain list that is searched from end to end.
#include "core/range_map.hpp"

#include <gtest/gtest.h>

#include <list>
#include <random>

namespace umf {
namespace {

constinit Immortal<RangeMap> map;

class RangeMapModel : public testing::TestWithParam<uintptr_t> {
protected:
    /// An entry comes after those that it lies in.
    using Entries = std::list<MapEntry>;

    void TearDown() override {
        while (!entries_.empty()) {
            remove(pick());
        }
    }

    size_t below(size_t bound) { return random_() % bound; }
    Entries::iterator pick() {
        return std::next(entries_.begin(), static_cast<ptrdiff_t>(below(entries_.size())));
    }

    /// Below the bound; often on or next to the edge of a slot of the index.
    size_t random_offset(size_t bound) {
        const size_t slot = std::array<size_t, 4>{1, 4 * kKiB, 2 * kMiB, kGiB}.at(below(4));
        return (below(5) * slot + (below(2) == 0 ? 0 : below(3) - 1)) % bound;
    }

    Range random_range() {
        const Range within =
            entries_.empty() || below(3) == 0 ? Range{GetParam(), 8 * kGiB} : pick()->range;
        const size_t offset = random_offset(within.size);
        return below(8) == 0
                   ? within
                   : Range{within.base + offset, std::max<size_t>(random_offset(4 * kGiB + 2), 1)};
    }

    MapEntry* innermost(uintptr_t address) {
        const auto found =
            std::find_if(entries_.rbegin(), entries_.rend(),
                         [&](const MapEntry& entry) { return entry.range.contains(address); });
        return found != entries_.rend() ? &*found : nullptr;
    }

    bool has_inner(Entries::iterator entry) {
        return std::any_of(std::next(entry), entries_.end(),
                           [&](const MapEntry& other) { return entry->range.covers(other.range); });
    }

    void insert() {
        const Range range = random_range();
        unsigned depth = 0;
        bool crosses = false;
        for (const MapEntry& other : entries_) {
            const bool overlaps =
                other.range.contains(range.base) || range.contains(other.range.base);
            depth += other.range.covers(range) ? 1 : 0;
            crosses = crosses || (overlaps && !other.range.covers(range));
        }
        const umf_result_t expected = depth == RangeMap::kDeepestNesting ? kOutOfResources
                                      : crosses                          ? kInvalidArgument
                                                                         : kOk;
        entries_.emplace_back().range = range;
        const umf_result_t result = map->insert(entries_.back());
        EXPECT_EQ(result, expected);
        if (result != kOk) {
            entries_.pop_back();
        }
        probe(range);
    }

    void remove(Entries::iterator entry) {
        const Range range = entry->range;
        map->remove(*entry);
        entries_.erase(entry);
        probe(range);
    }

    void split_and_maybe_merge(Entries::iterator lower) {
        ASSERT_EQ(map->has_nested(*lower), has_inner(lower));
        const size_t lower_size = random_offset(lower->range.size);
        if (lower_size == 0 || has_inner(lower)) {
            return;
        }
        const auto upper = entries_.emplace(std::next(lower));
        map->split(*lower, lower_size, *upper);
        const Range upper_range = upper->range;
        probe(upper_range);
        ASSERT_TRUE(map->are_siblings(*lower, *upper));
        if (below(2) == 0) {
            map->merge(*lower, *upper);
            entries_.erase(upper);
            probe(upper_range);
        }
    }

    void probe(Range range) {
        for (const uintptr_t address :
             {range.base - 1, range.base, range.base + below(range.size),
              range.base + random_offset(range.size), range.last(), range.end()}) {
            ASSERT_EQ(map->find(address), innermost(address)) << std::hex << address;
        }
    }

    std::mt19937_64 random_{GetParam()};
    Entries entries_;
};

TEST_P(RangeMapModel, AgreesAfterEveryRandomStep) {
    for (int step = 0; step < 5000 && !HasFailure(); ++step) {
        const size_t choice = entries_.empty() ? 0 : below(10);
        if (choice < 6 && entries_.size() < 60) {
            insert();
        } else if (choice < 8) {
            remove(pick());
        } else {
            split_and_maybe_merge(pick());
        }
        if (!entries_.empty()) {
            probe(pick()->range);
        }
    }
}

// Host addresses, the border between two roots of the index, and the far end of a device's space.
INSTANTIATE_TEST_SUITE_P(Base, RangeMapModel,
                         testing::Values(kGiB, (uintptr_t{1} << 48U) - 2 * kGiB,
                                         uintptr_t{0xFFFF} << 48U));

TEST(RangeMap, EntriesInsideFollowASplitAndAMerge) {
    MapEntry lower;
    MapEntry upper;
    MapEntry inside;
    lower.range = {kGiB, 4 * kMiB};
    inside.range = {kGiB + 3 * kMiB, 64 * kKiB};
    ASSERT_EQ(map->insert(lower), kOk);
    ASSERT_EQ(map->insert(inside), kOk);

    map->split(lower, 2 * kMiB, upper);
    EXPECT_EQ(map->find(inside.range.base), &inside);
    EXPECT_EQ(map->find(inside.range.end()), &upper);
    map->merge(lower, upper);
    EXPECT_EQ(map->find(inside.range.base), &inside);
    map->remove(inside);
    EXPECT_EQ(map->find(inside.range.base), &lower);
    map->remove(lower);
}

} // namespace
} // namespace umf
