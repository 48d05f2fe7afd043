// Hears of every block that a pool hands out, and of the frees of those that it asks for.
#pragma once

#include "utils/immortal.hpp"

#include <cstddef>

namespace umf {

class Pool;

class BlockWatcher {
public:
    virtual void allocated(Pool& pool, void* block, size_t size) = 0;

    // Before a free, after which another thread may get the address. Gives the watcher's record of
    // the block, if it has one; `finish_free` then follows.
    virtual void* start_free(Pool& pool, void* block) = 0;
    virtual void finish_free(void* record, bool freed) = 0;

    virtual void pool_ended(Pool& pool) = 0;

protected:
    ~BlockWatcher() = default;
};

} // namespace umf
