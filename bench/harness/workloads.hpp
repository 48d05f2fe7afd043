// Allocation patterns, for any allocator of pools.hpp. One operation is a free and an allocation.
// All random numbers are drawn beforehand, from fixed seeds.
#pragma once

#include "harness/pools.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <random>
#include <thread>
#include <vector>

namespace umf::bench {

/// A number of live blocks, with sizes drawn evenly from a range.
struct Shape {
    size_t live;
    size_t min_size;
    size_t max_size;
};

struct Step {
    uint32_t slot;
    uint32_t size;
};

/// A cycle of random steps, too long for a branch predictor to learn. Its length is a power of two.
inline std::vector<Step> random_steps(const Shape& shape, unsigned seed) {
    std::mt19937 random(seed);
    std::vector<Step> steps(std::bit_ceil(std::max<size_t>(65536, 4 * shape.live)));
    for (Step& step : steps) {
        step.slot = static_cast<uint32_t>(random() % shape.live);
        step.size = static_cast<uint32_t>(shape.min_size +
                                          random() % (shape.max_size - shape.min_size + 1));
    }
    return steps;
}

/// One thread's live blocks, of which each operation replaces a random one.
template <class Allocator>
class alignas(128) LiveSet {
public:
    LiveSet(Allocator& allocator, const Shape& shape, unsigned seed)
        : allocator_(allocator), steps_(random_steps(shape, seed)) {
        for (; position_ < shape.live; ++position_) {
            blocks_.push_back(allocator_.allocate(steps_[position_].size));
        }
        churn(2 * shape.live);
        warm_up([this] { churn(4096); });
    }
    LiveSet(const LiveSet&) = delete;
    ~LiveSet() {
        for (void* block : blocks_) {
            allocator_.free(block);
        }
    }

    void churn(size_t count) {
        // Locals stay in registers across the calls; members would be reloaded.
        Allocator& allocator = allocator_;
        const Step* const steps = steps_.data();
        void** const blocks = blocks_.data();
        const size_t mask = steps_.size() - 1;
        const size_t end = position_ + count;
        for (size_t i = position_; i != end; ++i) {
            const Step step = steps[i & mask];
            allocator.free(blocks[step.slot]);
            blocks[step.slot] = allocator.allocate(step.size);
        }
        position_ = end;
    }

private:
    Allocator& allocator_;
    std::vector<Step> steps_;
    std::vector<void*> blocks_;
    size_t position_ = 0;
};

template <class Allocator>
class Churn {
public:
    explicit Churn(const Shape& shape) : blocks_(allocator_, shape, 1) {}
    void run(size_t count) { blocks_.churn(count); }

private:
    Allocator allocator_;
    LiveSet<Allocator> blocks_;
};

/// Churns a small set in a pool that holds many more blocks. The caches see the same work whatever
/// that number is, so any change in time comes from the pool's own structures.
template <class Allocator>
class ChurnAmongMany {
public:
    ChurnAmongMany(const Shape& shape, size_t others)
        : others_(allocator_, {others, shape.min_size, shape.max_size}, 2),
          blocks_(allocator_, shape, 1) {}
    void run(size_t count) { blocks_.churn(count); }

private:
    Allocator allocator_;
    LiveSet<Allocator> others_;
    LiveSet<Allocator> blocks_;
};

/// Two threads each do every operation, on blocks of their own in one pool. Use real time.
template <class Allocator>
class TwoThreadChurn {
public:
    explicit TwoThreadChurn(const Shape& shape) : shape_(shape), blocks_(allocator_, shape, 1) {}

    void run(benchmark::State& state) {
        const auto count = static_cast<size_t>(state.max_iterations);
        std::atomic<Phase> phase = Phase::kPreparing;
        const auto enter = [&](Phase next) {
            phase = next;
            phase.notify_all();
        };
        const std::jthread other([&] {
            LiveSet<Allocator> blocks(allocator_, shape_, 2);
            enter(Phase::kReady);
            phase.wait(Phase::kReady);
            blocks.churn(count);
            enter(Phase::kDone);
        });
        phase.wait(Phase::kPreparing);
        while (state.KeepRunningBatch(state.max_iterations)) {
            enter(Phase::kRunning);
            blocks_.churn(count);
            phase.wait(Phase::kRunning);
        }
    }

private:
    enum class Phase { kPreparing, kReady, kRunning, kDone };

    Shape shape_;
    Allocator allocator_;
    LiveSet<Allocator> blocks_;
};

/// One thread allocates and another frees, with at most `shape.live` blocks between them. They
/// synchronise once a batch, so that the queue costs little. Use real time.
template <class Allocator>
class Handoff {
public:
    explicit Handoff(const Shape& shape)
        : steps_(random_steps(shape, 1)), ring_(std::bit_ceil(std::max(shape.live, kBatch))) {
        warm_up([this] { run(steps_.size()); });
    }

    void run(size_t count) {
        allocated_ = 0;
        freed_ = 0;
        void** const ring = ring_.data();
        const size_t ring_size = ring_.size();
        const std::jthread other([=, this] {
            in_batches(count, allocated_, 0, freed_,
                       [=, this](size_t i) { allocator_.free(ring[i & (ring_size - 1)]); });
        });
        const Step* const steps = steps_.data();
        const size_t mask = steps_.size() - 1;
        in_batches(count, freed_, ring_size, allocated_, [=, this](size_t i) {
            ring[i & (ring_size - 1)] = allocator_.allocate(steps[i & mask].size);
        });
    }

private:
    static constexpr size_t kBatch = 256;

    /// Does `count` operations, never more than `lead` ahead of `theirs`.
    template <class Operation>
    static void in_batches(size_t count, const std::atomic<size_t>& theirs, size_t lead,
                           std::atomic<size_t>& ours, Operation operation) {
        for (size_t i = 0; i < count;) {
            const size_t end = std::min(i + kBatch, count);
            while (theirs.load(std::memory_order_acquire) + lead < end) {
                std::this_thread::yield();
            }
            for (; i < end; ++i) {
                operation(i);
            }
            ours.store(end, std::memory_order_release);
        }
    }

    Allocator allocator_;
    std::vector<Step> steps_;
    std::vector<void*> ring_;
    alignas(128) std::atomic<size_t> allocated_ = 0;
    alignas(128) std::atomic<size_t> freed_ = 0;
};

/// Registers the standard small-block workloads as `prefix`/256-live, 4096-live, 65536-live,
/// two-threads and handoff.
template <class Allocator>
void add_small_block_workloads(const std::string& prefix) {
    add<Churn<Allocator>>(prefix + "/256-live", Shape{256, 8, kKiB});
    add<Churn<Allocator>>(prefix + "/4096-live", Shape{4096, 8, 4 * kKiB});
    add<Churn<Allocator>>(prefix + "/65536-live", Shape{65536, 8, 4 * kKiB});
    add<TwoThreadChurn<Allocator>>(prefix + "/two-threads", Shape{4096, 8, 4 * kKiB})
        ->UseRealTime();
    add<Handoff<Allocator>>(prefix + "/handoff", Shape{4096, 8, kKiB})->UseRealTime();
}

template <class Allocator>
void add_heap_workloads(const std::string& prefix) {
    add_small_block_workloads<Touching<Allocator>>(prefix);
    add<Churn<Touching<Allocator>>>(prefix + "/large", Shape{64, 64 * kKiB, 16 * kMiB});
}

} // namespace umf::bench
