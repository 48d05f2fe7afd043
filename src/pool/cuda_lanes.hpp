// Threads that collide on a stream-ordered pool's lock move their streams to locks of their own.
// Whoever needs the whole pool closes these lanes again, so only the fast paths know of them.
#pragma once

#include "pool/cuda_tenant.hpp"

#include <bit>

namespace umf::cuda {

// The blocks that were handed out and taken back under one lock. A lane's may be negative.
struct Tally {
    void add(size_t size) {
        ++allocations;
        ++blocks;
        bytes += static_cast<int64_t>(size);
        peak_bytes = std::max(peak_bytes, bytes);
    }
    void subtract(size_t size) {
        --blocks;
        bytes -= static_cast<int64_t>(size);
    }
    // As if both had peaked at the same time.
    void absorb(const Tally& other) {
        allocations += other.allocations;
        blocks += other.blocks;
        bytes += other.bytes;
        peak_bytes += other.peak_bytes;
    }

    uint64_t allocations = 0;
    int64_t blocks = 0;
    int64_t bytes = 0;
    int64_t peak_bytes = 0;
};

// Opening and closing need the pool's lock, which comes before a lane's.
class Lanes : Pinned {
public:
    bool any_open() const { return open_.load(std::memory_order_relaxed) != 0; }

    // Gives false if the stream has no lane, and else what `use` gives.
    template <class Use>
    bool run(uint64_t stream_id, Use use) {
        if ((open_.load(std::memory_order_relaxed) & bit_for(stream_id)) == 0) {
            return false;
        }
        Lane& lane = lanes_[stream_id % kCount];
        const Lock lock(lane.mutex);
        return lane.tenant != nullptr && lane.tenant->key == stream_id &&
               use(*lane.tenant, lane.tally);
    }

    // A stream whose lane is taken stays with the pool's lock.
    void open(Tenant& tenant) {
        if ((open_.load(std::memory_order_relaxed) & bit_for(tenant.key)) == 0) {
            Lane& lane = lanes_[tenant.key % kCount];
            const Lock lock(lane.mutex);
            lane.tenant = &tenant;
            tenant.in_lane = true;
            open_.fetch_or(bit_for(tenant.key), std::memory_order_relaxed);
        }
    }

    void close_all(Tally& total) {
        for (uint64_t open = any_open() ? open_.exchange(0) : 0; open != 0; open &= open - 1) {
            Lane& lane = lanes_[std::countr_zero(open)];
            const Lock lock(lane.mutex);
            std::exchange(lane.tenant, nullptr)->in_lane = false;
            total.absorb(std::exchange(lane.tally, {}));
        }
    }

private:
    static constexpr size_t kCount = 64;

    struct alignas(kCacheLine) Lane {
        Mutex mutex;
        Tenant* tenant UMF_GUARDED_BY(mutex) = nullptr;
        Tally tally UMF_GUARDED_BY(mutex);
    };

    static uint64_t bit_for(uint64_t stream_id) { return uint64_t{1} << (stream_id % kCount); }

    std::atomic<uint64_t> open_{0};
    Lane lanes_[kCount];
};

} // namespace umf::cuda
