#pragma once

#include "block.hpp"

namespace umfx::python {

// What a Pool object allocates from. A forked child gets a pool of its own, with the same settings.
class Heap {
public:
    explicit Heap(PoolSettings settings) : settings_(std::move(settings)) {}
    static Heap& default_heap();

    int device() const { return settings_.device; }
    const std::shared_ptr<LivePool>& pool();

    // These give a Block, aligned to 64 bytes.
    nb::object allocate(size_t size, Timeout timeout, uintptr_t stream = 0,
                        nb::object stream_owner = {});
    nb::object allocate_zeroed(size_t size, Timeout timeout);

    bool owns(const Block& block) {
        return block->origin == Block::Origin::Allocated && block->pool == pool();
    }

private:
    nb::object wrap(void* data, size_t size, uintptr_t stream = 0, nb::object stream_owner = {});

    PoolSettings settings_;
    std::shared_ptr<LivePool> pool_;
};

} // namespace umfx::python
