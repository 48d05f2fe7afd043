#pragma once

#include "core/deferred.hpp"
#include "utils/range.hpp"

namespace umf {

// What the IPC layer knows of one pool's exported blocks, by address. Thread-safe.
class Exports : public metadata::Object, Pinned {
public:
    struct Stretch {
        size_t size;
        bool held;
    };
    struct Totals {
        size_t blocks = 0;
        size_t bytes = 0;
        // Freed or not.
        size_t unopened_hand_overs = 0;
    };

    virtual ~Exports() = default;

    // For the free of a block: makes its handles stale, and gives a fence that ends when no peer
    // holds it, or nothing if none does. A failure changes nothing.
    virtual Result<Owned<Fence>> end_block(uintptr_t address) = 0;

    // Whether the region may be split or merged at the address: not if an export lies across it, or
    // covers the whole region and is in use.
    virtual bool allows_reshaping(Range region, uintptr_t address) = 0;

    // For memory that leaves the pool, in this order. Makes every handle into it stale; tells how
    // far from its start it is all held or all unheld, in units that can be exported apart; and
    // ends the exports of a part, giving a fence for its holders if it has any.
    virtual void revoke(Range range) = 0;
    virtual Stretch first_stretch(Range range) = 0;
    virtual Result<Owned<Fence>> detach(Range range) = 0;

    // Of the blocks that are not yet freed.
    virtual Totals totals() = 0;
};

} // namespace umf
