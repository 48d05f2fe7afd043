// Purging the pages of regions, and asking for huge ones.
#include "core/builtin_provider.hpp"
#include "core/regions.hpp"
#include "utils/os/memory.hpp"

namespace umf {
namespace {

// Each run of huge pages is a mapping of its own, and a process has only so many.
constexpr uint16_t kMostHugeRuns = 1024;

} // namespace

bool Regions::may_purge() const {
    return !observed() && !purges_stopped_.load(std::memory_order_relaxed) &&
           provider_.may_be_purged();
}

size_t Regions::purge_unit() const {
    return std::max(os::page_size(), provider_.min_page_size_or_zero());
}

bool Regions::purge(Range pages) {
    const Lock lock(mutex_);
    Region* region = wait_for(pages.base);
    if (region == nullptr || region->announced != 0 || !may_purge()) {
        return false;
    }
    const Claim claim(*this, *region);
    const bool had_huge_pages = std::exchange(region->huge_runs, 0) != 0;
    const Unlock unlocked(mutex_);
    // Or the system would by and by fill the holes again. Huge pages that are whole stay so.
    if (had_huge_pages) {
        provider_.builtin()->advise_huge_pages(region->range, false);
    }
    const umf_result_t result = provider_.purge_force(pages.pointer(), pages.size);
    if (result == kNotSupported) {
        stop_purging();
    }
    return result == kOk;
}

void Regions::expect_dense_use(Range pages, bool follows) {
    const Lock lock(mutex_);
    Region* region = live_.containing(pages.base);
    if (region == nullptr || region->busy || provider_.builtin() == nullptr || observed() ||
        (region->huge_runs >= kMostHugeRuns && !follows)) {
        return;
    }
    region->huge_runs += region->huge_runs == 0 || !follows ? 1 : 0;
    const Unlock unlocked(mutex_);
    provider_.builtin()->advise_huge_pages(pages, true);
}

} // namespace umf
