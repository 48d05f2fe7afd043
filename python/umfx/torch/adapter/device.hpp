// One GPU: its stream-ordered pool, and the books that PyTorch expects an allocator to keep.
#pragma once

#include "history.hpp"

#include <umf/ext/budget.h>
#include <umf/ext/error.h>

#include <map>
#include <mutex>
#include <set>

namespace umf::torch {

inline void check(umf_result_t result, const char* action) {
    TORCH_CHECK(result == UMF_RESULT_SUCCESS, "umfx.torch can't ", action, ": ",
                umfxLastErrorText());
}

// The live blocks of a private heap.
struct Checkpoint : caching::AllocatorState {
    uint64_t heap = 0;
    std::map<void*, Block> blocks;
};

// Thread-safe. It leaves the GPU alone until it is asked for memory.
class Device {
public:
    using Filter = std::function<bool(cudaStream_t)>;

    // Says how much was refused, and where the memory is.
    struct Shortage {
        size_t allowed = 0;
        size_t free = 0;
        std::string text;
    };

    explicit Device(DeviceIndex index) : index_(index), history_(index) {}
    ~Device();

    // device.cpp: blocks.
    // NULL means that the request is for a custom pool. It throws a Shortage.
    void* allocate(size_t size, cudaStream_t stream, bool external);
    // False if no block of this device starts there.
    bool free(void* pointer);
    bool has(umf_memory_pool_handle_t pool) const { return pool == plain_pool_; }
    size_t size_of(void* pointer);
    void record_stream(void* pointer, cudaStream_t stream, DeviceIndex of_device);
    void empty_cache();
    void set_fraction(double fraction);
    double fraction();
    size_t largest_available();
    void allow_access(DeviceIndex other);
    void sleep(umfx_cuda_sleep_t contents);
    void wake();

    // pools.cpp: graphs and MemPool. A custom pool has an allocator of the user's, and is left to
    // PyTorch.
    void add_custom(MempoolId_t id);
    void remove_custom(MempoolId_t id);
    bool is_custom(MempoolId_t id);
    void retain(MempoolId_t id);
    void release(MempoolId_t id);
    int use_count(MempoolId_t id);
    void begin_redirect(MempoolId_t id, Filter filter);
    void end_redirect(MempoolId_t id);
    void lend_when_full(MempoolId_t id, bool lends);
    std::shared_ptr<Checkpoint> checkpoint(MempoolId_t id);
    // Gives the blocks that were live.
    std::vector<void*> restore(const Checkpoint& wanted);

    // figures.cpp: statistics and snapshots. Each adds ours to those of the custom pools.
    void add_statistics(caching::DeviceStats& stats);
    void for_each_figure(void (c10::CachingAllocator::Stat::*reset)());
    void reset_counts();
    void add_to_snapshot(MempoolId_t only, bool with_traces, caching::SnapshotInfo& snapshot);
    void record_history(const History::Settings& settings);
    void attach(caching::AllocatorTraceTracker tracker);

private:
    using Lock = std::lock_guard<std::mutex>;
    using Blocks = std::unordered_map<void*, Block>;

    // All of these need the lock.
    void start();
    void apply_cap();
    umf_result_t take(Block& block, void** pointer);
    void give_back(Blocks::iterator place, const Context& context);
    void order_after_default_stream(DeviceIndex other, cudaStream_t stream) const;
    void release_orphans(std::optional<cudaStream_t> only);
    void add_block(void* pointer, Block block);
    void count(void* pointer, const Block& block, bool arrives);
    bool note_reserved();
    void note_ranges(const Context& context = nullptr);
    std::vector<Range> ranges();
    Shortage describe_shortage(const Block& block);
    Checkpoint live_blocks_of(uint64_t heap) const;

    const DeviceIndex index_;
    std::atomic<umf_memory_pool_handle_t> plain_pool_{nullptr};

    std::mutex mutex_;
    umf_memory_provider_handle_t provider_ = nullptr;
    umfx_cuda_stream_pool_handle_t pool_ = nullptr;
    umfx_budget_handle_t budget_ = nullptr;
    size_t total_bytes_ = 0;
    double fraction_ = caching::CUDAAllocatorConfig::per_process_memory_fraction();
    // The budget is still above the fraction, because more than that was in use.
    bool above_fraction_ = false;

    Blocks blocks_;
    // Freed blocks of external streams, which only a later use of the stream shows to exist.
    std::unordered_map<cudaStream_t, std::vector<void*>> orphans_;
    // The innermost last.
    std::vector<std::pair<uint64_t, Filter>> redirects_;
    std::set<uint64_t> custom_;
    std::set<uint64_t> lenders_;

    caching::DeviceStats stats_;
    History history_;
};

} // namespace umf::torch
