// Splitting and merging regions.
#include "core/regions.hpp"

namespace umf {
namespace {

// A fork between the provider's step and ours would leave the child's books at odds. A client's
// provider must take that risk, since a fork that waited for it could deadlock.
class [[nodiscard]] NoForkIfBuiltin : Pinned {
public:
    explicit NoForkIfBuiltin(const Provider& provider) {
        if (provider.builtin() != nullptr) {
            no_fork_.emplace();
        }
    }

private:
    std::optional<NoFork> no_fork_;
};

} // namespace

void Regions::expect_reshaping() {
    reshapes_ = true;
    if (Regions* outer = provider_.stands_in_for()) {
        outer->expect_reshaping();
    }
}

umf_result_t Regions::check_reshapable(const Region& region, uintptr_t address) {
    if (observed() || region.announced != 0) {
        return refuse(kInvalidArgument,
                      "the pool has an observer, so its regions stay as they are");
    }
    Exports* shared = exports.load();
    const Unlock unlocked(mutex_);
    return shared == nullptr || shared->allows_reshaping(region.range, address)
               ? kOk
               : refuse(kInvalidArgument, "the region is exported");
}

umf_result_t Regions::split_region(Region& lower, size_t first) {
    const Claim claim(*this, lower);
    UMF_TRY(check_reshapable(lower, lower.range.base + first));
    const Range upper_range{lower.range.base + first, lower.range.size - first};
    if (tracked_ && region_map.lies_across(lower.entry, upper_range.base)) {
        return refuse(kInvalidArgument, "a nested pool's region lies across the split");
    }
    auto taken = take_record();
    UMF_TRY(taken);
    Region& upper = **taken;
    const NoForkIfBuiltin no_fork(provider_);
    umf_result_t result = kOk;
    {
        const Unlock unlocked(mutex_);
        result = provider_.split(lower.range.pointer(), lower.range.size, first);
        if (result == kOk) {
            upper.entry.properties.describe(&provider_, upper_range.pointer(), upper_range.size);
        }
    }
    if (result != kOk) {
        spare_.insert_after(nullptr, upper);
        return result;
    }
    upper.range = upper_range;
    upper.huge_runs = lower.huge_runs;
    lower.range.size = first;
    live_.insert_after(&lower, upper);
    if (tracked_) {
        region_map.split(lower.entry, first, upper.entry);
    }
    lower.entry.properties.size = first;
    return kOk;
}

umf_result_t Regions::merge_regions(Region& lower, Region& upper) {
    const Claim lower_claim(*this, lower);
    const Claim upper_claim(*this, upper);
    UMF_TRY(check_reshapable(lower, upper.range.base));
    UMF_TRY(check_reshapable(upper, upper.range.base));
    if (tracked_ && !region_map.are_siblings(lower.entry, upper.entry)) {
        return refuse(kInvalidArgument, "the regions lie in different outer ones");
    }
    const size_t total = lower.range.size + upper.range.size;
    const NoForkIfBuiltin no_fork(provider_);
    {
        const Unlock unlocked(mutex_);
        UMF_TRY(provider_.merge(lower.range.pointer(), upper.range.pointer(), total));
    }
    lower.entry.properties.size = total;
    if (reshapes_) {
        lower.entry.properties.renew_id();
    }
    if (tracked_) {
        region_map.merge(lower.entry, upper.entry);
    }
    live_.remove(upper);
    lower.range.size = total;
    lower.writable_is_known = false;
    lower.huge_runs = std::max(lower.huge_runs, upper.huge_runs);
    spare_.insert_after(nullptr, upper);
    return kOk;
}

umf_result_t Regions::split_at(uintptr_t address) {
    const Lock lock(mutex_);
    Region* region = wait_for(address);
    return region == nullptr || region->range.base == address
               ? kOk
               : split_region(*region, address - region->range.base);
}

// An allocation is waiting for this, so it does not wait for a busy region in turn.
umf_result_t Regions::merge_at(uintptr_t address) {
    const Lock lock(mutex_);
    Region* lower = live_.containing(address - 1);
    Region* upper = live_.starting_at(address);
    return lower != nullptr && upper != nullptr && !lower->busy && !upper->busy
               ? merge_regions(*lower, *upper)
               : refuse(kInvalidArgument, "no two idle regions meet there");
}

umf_result_t Regions::split(void* pointer, size_t total, size_t first) {
    const Lock lock(mutex_);
    Region* region = wait_for(address_of(pointer));
    if (region == nullptr || region->range != Range{address_of(pointer), total} ||
        (!reshapes_ && region_map.has_nested(region->entry))) {
        return fail(kInvalidArgument, "%p starts no region of %zu bytes with nothing nested",
                    pointer, total);
    }
    return split_region(*region, first);
}

umf_result_t Regions::merge(void* lower, void* upper, size_t total) {
    const Lock lock(mutex_);
    Region* low = nullptr;
    Region* high = nullptr;
    do {
        low = wait_for(address_of(lower));
        high = live_.starting_at(address_of(upper));
    } while (high != nullptr && high->busy && (became_idle_.wait(mutex_), true));
    if (low == nullptr || high == nullptr || low->range.pointer() != lower ||
        low->range.end() != high->range.base || low->range.size + high->range.size != total ||
        (!reshapes_ && (region_map.has_nested(low->entry) || region_map.has_nested(high->entry)))) {
        return fail(kInvalidArgument,
                    "%p and %p start no adjacent regions of %zu bytes with nothing nested", lower,
                    upper, total);
    }
    return merge_regions(*low, *high);
}

} // namespace umf
