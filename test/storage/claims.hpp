// One run of a program over a file or a device.
#pragma once

#include "support/builtin.hpp"
#include "support/storage.hpp"

#include <umf/ext/persistence.h>

namespace umf::test {

struct Life {
    explicit Life(Provider made, const PoolKind& kind = scalable_pool_kind())
        : provider(std::move(made)), pool(kind.make(provider.get(), 0)) {}

    umf_result_t try_claim(uint64_t offset, size_t size) const {
        void* block = nullptr;
        return umfxPoolClaim(pool.get(), offset, size, &block);
    }

    void* claim(uint64_t offset, size_t size) const {
        void* block = nullptr;
        EXPECT_OK(umfxPoolClaim(pool.get(), offset, size, &block));
        return block;
    }

    uint64_t offset_of(const void* ptr) const {
        uint64_t offset = 0;
        EXPECT_OK(umfxPoolOffsetOf(pool.get(), ptr, &offset));
        return offset;
    }

    /// Gives the offset of a new block, whose pattern has that offset for its seed.
    uint64_t store(size_t size) const {
        void* block = umfPoolMalloc(pool.get(), size);
        const uint64_t offset = offset_of(block);
        fill_pattern(block, size, offset);
        return offset;
    }

    bool finds(uint64_t offset, size_t size) const {
        const void* block = claim(offset, size);
        return block != nullptr && has_pattern(block, size, offset);
    }

    umf_result_t release() const { return umfxPoolReleaseUnclaimed(pool.get()); }

    Provider provider;
    Pool pool;
};

} // namespace umf::test
