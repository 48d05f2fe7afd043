// The range allocator against a map of every unit of a small space.
#include "heap/range_allocator.hpp"

#include <gtest/gtest.h>

#include <cstring>
#include <random>

namespace umf::heap {
namespace {

class RangeAllocatorModel : public testing::TestWithParam<uint64_t> {
protected:
    static constexpr size_t kUnits = 1200;
    static constexpr size_t kExtent = 300;

    void SetUp() override {
        for (size_t start = 0; start < kUnits; start += kExtent) {
            ASSERT_TRUE(allocator_.add_extent({address(start), kExtent * unit_}));
            borders_.insert(start);
        }
    }

    size_t below(size_t bound) { return random_() % bound; }
    uintptr_t address(size_t unit) const { return (1000 + unit) * unit_; }
    size_t first_unit(const Piece& piece) const { return piece.range.base / unit_ - 1000; }
    size_t units(const Piece& piece) const { return piece.range.size / unit_; }

    bool is_free(size_t first, size_t count) const {
        const auto border = borders_.upper_bound(first);
        return first + count <= (border == borders_.end() ? kUnits : *border) &&
               std::memchr(&taken_[first], 1, count) == nullptr;
    }

    void mark(size_t first, size_t count, bool taken) {
        std::fill_n(taken_.data() + first, count, taken);
    }

    Piece& pick() { return *pieces_[below(pieces_.size())]; }

    void take() {
        const size_t count = 1 + below(size_t{2} << below(9));
        const size_t alignment = unit_ * (below(2) == 0 ? 1 : 1 + below(64));
        auto result = allocator_.take(count * unit_, alignment);
        ASSERT_TRUE(result);
        if (Piece* piece = *result) {
            ASSERT_EQ(piece->range.size, count * unit_);
            ASSERT_EQ(piece->range.base % alignment, 0U);
            ASSERT_TRUE(is_free(first_unit(*piece), count));
            mark(first_unit(*piece), count, true);
            pieces_.push_back(piece);
            return;
        }
        for (size_t first = 0; first < kUnits; ++first) {
            ASSERT_FALSE(address(first) % alignment == 0 && is_free(first, count))
                << count << " units would have fitted at " << first;
        }
    }

    void give_back(Piece& piece) {
        const Range range = piece.range;
        mark(first_unit(piece), units(piece), false);
        std::erase(pieces_, &piece);
        const Piece& merged = allocator_.give_back(piece);
        EXPECT_TRUE(merged.free && merged.range.covers(range));
        EXPECT_EQ(allocator_.taken_at(range.base), nullptr);
    }

    void resize(Piece& piece) {
        const size_t first = first_unit(piece);
        const size_t before = units(piece);
        const size_t after = 1 + below(2 * before + 4);
        mark(first, before, false);
        const bool fits = is_free(first, after);
        ASSERT_EQ(allocator_.resize_in_place(piece, after * unit_), fits);
        ASSERT_EQ(units(piece), fits ? after : before);
        mark(first, units(piece), true);
    }

    void divide(Piece& piece) {
        if (const Range whole = piece.range; units(piece) > 1) {
            auto upper = allocator_.divide(piece, (1 + below(units(piece) - 1)) * unit_);
            ASSERT_TRUE(upper);
            ASSERT_EQ((*upper)->range, (Range{piece.range.end(), whole.size - piece.range.size}));
            pieces_.push_back(*upper);
        }
    }

    void unite(Piece& lower) {
        if (Piece* upper = allocator_.taken_at(lower.range.end())) {
            const bool in_one_extent = borders_.count(first_unit(*upper)) == 0;
            ASSERT_EQ(allocator_.unite(lower, *upper), in_one_extent);
            if (in_one_extent) {
                std::erase(pieces_, upper);
            }
        }
    }

    void join_extents() {
        if (const size_t border = kExtent * (1 + below(3)); borders_.erase(border) != 0) {
            allocator_.join_extents(*allocator_.containing(address(border)));
        }
    }

    /// The pieces tile the space, agree with the model, and no two free ones could have coalesced.
    void check() const {
        size_t next = 0;
        size_t free_units = 0;
        size_t free_pieces = 0;
        bool follows_free = false;
        for (const Piece& piece : allocator_.pieces()) {
            ASSERT_EQ(first_unit(piece), next);
            ASSERT_EQ(std::memchr(&taken_[next], piece.free, units(piece)), nullptr);
            ASSERT_EQ(piece.starts_extent, borders_.count(next) != 0);
            ASSERT_FALSE(piece.free && follows_free && !piece.starts_extent);
            ASSERT_EQ(allocator_.taken_at(piece.range.base), piece.free ? nullptr : &piece);
            follows_free = piece.free;
            next += units(piece);
            free_units += piece.free ? units(piece) : 0;
            free_pieces += piece.free ? 1 : 0;
        }
        ASSERT_EQ(next, kUnits);
        ASSERT_EQ(allocator_.total_bytes(), kUnits * unit_);
        ASSERT_EQ(allocator_.free_bytes(), free_units * unit_);
        for (const Piece* piece = nullptr;
             (piece = allocator_.next_smaller_free(piece)) != nullptr;) {
            --free_pieces;
        }
        ASSERT_EQ(free_pieces, 0U);
    }

    void search_everywhere() const {
        for (const Piece& piece : allocator_.pieces()) {
            ASSERT_EQ(allocator_.containing(piece.range.last()), &piece);
        }
    }

    void run(bool searches_everywhere);

    std::mt19937_64 random_{GetParam()};
    /// From bytes to terabytes, so that every level of bins comes into play.
    size_t unit_ = GetParam();
    RangeAllocator allocator_;
    std::vector<char> taken_ = std::vector<char>(kUnits + 1);
    std::set<size_t> borders_;
    std::vector<Piece*> pieces_;
};

void RangeAllocatorModel::run(bool searches_everywhere) {
    for (int step = 0; step < 4000 && !HasFailure(); ++step) {
        const size_t choice = pieces_.empty() ? 0 : below(1000);
        if (choice < 450) {
            take();
        } else if (choice < 780) {
            give_back(pick());
        } else if (choice < 900) {
            resize(pick());
        } else if (choice < 950) {
            divide(pick());
        } else if (choice < 999) {
            unite(pick());
        } else {
            join_extents();
        }
        check();
        if (searches_everywhere) {
            search_everywhere();
        } else if (step % 8 == 0) {
            const uintptr_t somewhere = address(0) + below(kUnits * unit_);
            const Piece* found = allocator_.containing(somewhere);
            ASSERT_TRUE(found != nullptr && found->range.contains(somewhere));
            ASSERT_EQ(found->free, taken_[somewhere / unit_ - 1000] == 0);
        }
    }
    search_everywhere();
    EXPECT_EQ(allocator_.containing(address(0) - 1), nullptr);
    EXPECT_EQ(allocator_.containing(address(kUnits)), nullptr);
    while (!pieces_.empty()) {
        give_back(pick());
    }
    check();
    for (const size_t border : borders_) {
        allocator_.remove_extent(*allocator_.containing(address(border)));
    }
    EXPECT_EQ(allocator_.total_bytes() + allocator_.free_bytes(), 0U);
}

TEST_P(RangeAllocatorModel, AgreesAfterEveryRandomStep) {
    run(true);
}

// Most searches then pass pieces that none has passed before.
TEST_P(RangeAllocatorModel, AndWhenSearchesAreRare) {
    run(false);
}

INSTANTIATE_TEST_SUITE_P(UnitSize, RangeAllocatorModel,
                         testing::Values(1, 3, 16, 4096, 1000003, uint64_t{1} << 40U));

} // namespace
} // namespace umf::heap
