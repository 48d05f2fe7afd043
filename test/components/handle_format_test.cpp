#include "ipc/handle_format.hpp"

#include <gtest/gtest.h>

#include <array>
#include <random>

namespace umf::ipc {
namespace {

using Words = std::array<uint64_t, sizeof(HandleHeader) / sizeof(uint64_t)>;

uint64_t sum_of(const Words& words) {
    return std::bit_cast<HandleHeader>(words).expected_checksum();
}

TEST(HeaderChecksum, ShowsASwapOrSmallChangesOfAnyTwoWords) {
    std::mt19937_64 random(1);
    Words words;
    for (uint64_t& word : words) {
        word = random() >> random() % 48;
    }
    const uint64_t sum = sum_of(words);
    size_t missed = 0;
    for (size_t upper = 1; upper + 1 < words.size(); ++upper) {
        for (size_t lower = 0; lower < upper; ++lower) {
            Words changed = words;
            std::swap(changed[upper], changed[lower]);
            missed += sum_of(changed) == sum ? 1 : 0;
            for (uint64_t one = 0; one < 64; ++one) {
                for (uint64_t other = 0; other < 64; ++other) {
                    changed[upper] = words[upper] ^ uint64_t { 1 } << one;
                    changed[lower] = words[lower] ^ uint64_t { 1 } << other;
                    missed += sum_of(changed) == sum ? 1 : 0;
                    changed[upper] = words[upper] - one - 1;
                    changed[lower] = words[lower] + other + 1;
                    missed += sum_of(changed) == sum ? 1 : 0;
                }
            }
        }
    }
    EXPECT_EQ(missed, 0U);
}

} // namespace
} // namespace umf::ipc
