#pragma once

#include "ipc/mapping_cache.hpp"
#include "utils/os/background_thread.hpp"

namespace umf::ipc {

// The thread that closes idle mappings while the program makes no calls. Those of dead exporters go
// at once. After a second with no open, so do those of freed regions and those that no pool owns,
// unless it would take a call into a client's provider.
class CacheSweeper final : public os::BackgroundThread {
public:
    constexpr explicit CacheSweeper(Immortal<MappingCache>& cache)
        : BackgroundThread("umf-imports"), cache_(cache) {}

    // For when a watched mapping has become idle. Where no thread can be had, the program's own
    // calls do the sweeping.
    UMF_INLINE void wake() UMF_EXCLUDES(imports_mutex) {
        if (!given_up_.load(std::memory_order_relaxed) && ensure_running() != kOk) [[unlikely]] {
            given_up_ = true;
        }
    }

    void try_again() { given_up_ = false; }

private:
    umf_result_t prepare() override;
    void work() override;
    bool has_job() override;

    Immortal<MappingCache>& cache_;
    std::atomic<bool> given_up_{false};
    bool knows_of_exit_ = false;
    uint64_t seen_opens_ = 0;
    unsigned quiet_ticks_ = 0;
};

} // namespace umf::ipc
