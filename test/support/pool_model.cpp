#include "support/pool_model.hpp"

#include <bit>

namespace umf::test {
namespace {

/// Contents are checked at the start of a block; the ranges show any other overlap.
size_t marked(size_t size) {
    return std::min(size, 8 * kKiB);
}

} // namespace

void PoolModel::run(size_t steps) {
    for (size_t index = 0; index < steps && !testing::Test::HasFailure(); ++index) {
        step();
    }
    while (!blocks_.empty() && !testing::Test::HasFailure()) {
        free_one();
    }
}

void PoolModel::step() {
    const bool is_full = blocks_.size() >= limits_.max_blocks ||
                         live_bytes_ + limits_.max_size > limits_.max_live_bytes;
    const size_t choice = below(100);
    if (blocks_.empty() || (choice < 48 && !is_full)) {
        allocate();
    } else if (choice < 88 || is_full) {
        free_one();
    } else if (choice < 95 && limits_.has_realloc) {
        reallocate();
    } else if (choice < 99) {
        free_inside_a_block();
    } else {
        EXPECT_EQ(umfPoolTrimMemory(pool_.get(), below(2) * kMiB),
                  limits_.has_usable_size ? kOk : kUnsupported);
    }
}

void PoolModel::allocate() {
    const size_t size = random_size();
    const size_t choice = below(8);
    void* ptr = nullptr;
    if (choice < 2) {
        const size_t alignment = size_t{1} << below(std::bit_width(limits_.max_alignment));
        ptr = umfPoolAlignedMalloc(pool_.get(), size, alignment);
        EXPECT_EQ(address_of(ptr) % alignment, 0U) << size << " bytes at alignment " << alignment;
    } else if (choice == 2 && limits_.has_realloc) {
        ptr = umfPoolCalloc(pool_.get(), 1, size);
        EXPECT_TRUE(ptr == nullptr || is_zeroed(ptr, size)) << size << " bytes";
    } else {
        ptr = umfPoolMalloc(pool_.get(), size);
    }
    admit(ptr, size);
}

void PoolModel::reallocate() {
    const auto block = random_block();
    void* old = pointer_to(block->first);
    const Live before = retire(block);
    const size_t size = below(2) == 0
                            ? random_size()
                            : std::min(before.size + below(before.size), limits_.max_size);
    void* ptr = umfPoolRealloc(pool_.get(), old, size);
    EXPECT_TRUE(ptr == nullptr ||
                memory_.holds(ptr, marked(std::min(size, before.size)), before.seed))
        << "realloc from " << before.size << " to " << size << " bytes lost the contents";
    admit(ptr, size);
}

void PoolModel::free_one() {
    const auto block = random_block();
    void* ptr = pointer_to(block->first);
    retire(block);
    EXPECT_OK(below(4) == 0 ? umfFree(ptr) : umfPoolFree(pool_.get(), ptr));
    if (!limits_.shares_pool && below(8) == 0) {
        EXPECT_EQ(umfPoolFree(pool_.get(), ptr), kArg) << "a second free";
    }
}

void PoolModel::free_inside_a_block() {
    const auto block = random_block();
    if (block->second.size > 1) {
        const size_t offset = 1 + below(block->second.size - 1);
        EXPECT_EQ(umfPoolFree(pool_.get(), pointer_to(block->first + offset)), kArg)
            << "offset " << offset << " of " << block->second.size << " bytes";
    }
}

void PoolModel::admit(void* ptr, size_t size) {
    ASSERT_NE(ptr, nullptr) << size << " bytes: " << umfxLastErrorText();
    const uintptr_t start = address_of(ptr);
    const size_t extent = limits_.has_usable_size ? usable_size(pool_, ptr) : size;
    ASSERT_GE(extent, size);
    const auto above = blocks_.lower_bound(start);
    ASSERT_TRUE(above == blocks_.end() || start + extent <= above->first) << "overlap";
    ASSERT_TRUE(above == blocks_.begin() ||
                std::prev(above)->first + std::prev(above)->second.extent <= start)
        << "overlap";
    ASSERT_EQ(pool_of(offset_by(ptr, below(extent))), pool_.get());
    const uint64_t seed = random_();
    memory_.fill(ptr, marked(size), seed);
    blocks_[start] = {size, extent, seed};
    live_bytes_ += size;
}

PoolModel::Live PoolModel::retire(Blocks::iterator block) {
    const Live live = block->second;
    EXPECT_TRUE(memory_.holds(pointer_to(block->first), marked(live.size), live.seed))
        << "a live block of " << live.size << " bytes was overwritten";
    live_bytes_ -= live.size;
    blocks_.erase(block);
    return live;
}

size_t PoolModel::random_size() {
    const size_t magnitude = size_t{1} << below(std::bit_width(limits_.max_size));
    return std::min(magnitude + (below(4) == 0 ? 0 : below(magnitude)), limits_.max_size);
}

PoolModel::Blocks::iterator PoolModel::random_block() {
    return std::next(blocks_.begin(), static_cast<ptrdiff_t>(below(blocks_.size())));
}

} // namespace umf::test
