// A simple model of a pool, driven side by side with a real one.
#pragma once

#include "support/owners.hpp"
#include "support/pattern.hpp"

#include <map>
#include <random>

namespace umf::test {

/// The model is a set of live ranges with known contents. Each step makes a random call, good or
/// bad, and checks the pool's answer against the set.
class PoolModel {
public:
    struct Limits {
        size_t max_size = kMiB;
        size_t max_alignment = 4 * kKiB;
        size_t max_blocks = 200;
        size_t max_live_bytes = 32 * kMiB;
        bool has_usable_size = true;
        bool has_realloc = false;
        /// Whether other threads use the pool, and so may be given an address that was just freed.
        bool shares_pool = false;
    };

    PoolModel(const Pool& pool, MemoryAccess memory, const Limits& limits, uint64_t seed)
        : pool_(pool), memory_(std::move(memory)), limits_(limits), random_(seed) {}

    /// Stops at the first failure. Ends with every block freed.
    void run(size_t steps);

private:
    struct Live {
        size_t size;
        size_t extent;
        uint64_t seed;
    };
    using Blocks = std::map<uintptr_t, Live>;

    void step();
    void allocate();
    void reallocate();
    void free_one();
    void free_inside_a_block();
    void admit(void* ptr, size_t size);
    Live retire(Blocks::iterator block);
    size_t below(size_t bound) { return random_() % bound; }
    size_t random_size();
    Blocks::iterator random_block();

    const Pool& pool_;
    MemoryAccess memory_;
    Limits limits_;
    std::mt19937_64 random_;
    Blocks blocks_;
    size_t live_bytes_ = 0;
};

} // namespace umf::test
