#include "core/tracker.hpp"

#include "core/builtin_provider.hpp"
#include "core/parking.hpp"
#include "utils/os/memory_checker.hpp"
#include "utils/peak.hpp"

namespace umf {
namespace {

template <auto kMethod>
struct Own;

template <class... Arguments, umf_result_t (Tracker::*kMethod)(Arguments...)>
struct Own<kMethod> {
    static umf_result_t call(void* state, Arguments... arguments) {
        return (static_cast<Tracker*>(state)->*kMethod)(arguments...);
    }
};

template <auto kMethod>
struct Forward;

template <class... Arguments, umf_result_t (Provider::*kMethod)(Arguments...)>
struct Forward<kMethod> {
    static umf_result_t call(void* state, Arguments... arguments) {
        return (static_cast<Tracker*>(state)->upstream().*kMethod)(arguments...);
    }
};

} // namespace

constinit const umf_memory_provider_ops_t Tracker::kOps = {
    .version = UMF_PROVIDER_OPS_VERSION_CURRENT,
    .initialize = nullptr,
    .finalize = nullptr,
    .alloc = Own<&Tracker::alloc>::call,
    .free = Own<&Tracker::free>::call,
    .get_last_native_error = Forward<&Provider::last_native_error>::call,
    .get_recommended_page_size = Forward<&Provider::recommended_page_size>::call,
    .get_min_page_size = Forward<&Provider::min_page_size>::call,
    .get_name = Forward<&Provider::name>::call,
    .ext_purge_lazy = Forward<&Provider::purge_lazy>::call,
    .ext_purge_force = Forward<&Provider::purge_force>::call,
    .ext_allocation_merge = Own<&Tracker::merge>::call,
    .ext_allocation_split = Own<&Tracker::split>::call,
    .ext_get_ipc_handle_size = Forward<&Provider::ipc_blob_size>::call,
    .ext_get_ipc_handle = Forward<&Provider::get_ipc_blob>::call,
    .ext_put_ipc_handle = Forward<&Provider::put_ipc_blob>::call,
    .ext_open_ipc_handle = Forward<&Provider::open_ipc_blob>::call,
    .ext_close_ipc_handle = Forward<&Provider::close_ipc_mapping>::call,
    .ext_ctl = nullptr,
    .ext_get_allocation_properties = Forward<&Provider::property>::call,
    .ext_get_allocation_properties_size = Forward<&Provider::property_size>::call,
    .get_cache_line_size = Forward<&Provider::cache_line_size>::call};

Tracker::Tracker(umf_memory_pool_t& pool, Provider& upstream)
    : pool_(pool), upstream_(upstream), stand_in_(kOps, this, &upstream) {}

Tracker::~Tracker() {
    while (Region* region = spare_.pop_front()) {
        delete region;
    }
}

Region* Tracker::take_record() {
    const Lock lock(lists_mutex_);
    Region* region = spare_.pop_front();
    if (region == nullptr) {
        region = new Region;
        if (region == nullptr) {
            return nullptr;
        }
        region->owner = this;
    }
    region->properties.pool.store(&pool_, std::memory_order_relaxed);
    return region;
}

void Tracker::recycle(Region& region) {
    const Lock lock(lists_mutex_);
    spare_.push_back(region);
}

void Tracker::set_live(Region& region, bool live) {
    const Lock lock(lists_mutex_);
    live ? live_.push_back(region) : live_.remove(region);
}

umf_result_t Tracker::enter(Region& region) {
    const NoFork no_fork;
    UMF_TRY(region_map.insert(region));
    set_live(region, true);
    return kOk;
}

void Tracker::count(size_t size) {
    raise_to(peak_bytes_, held_bytes_.fetch_add(size) + size);
}

void Tracker::for_each_exports(FunctionRef<void(RegionExports&)> visit) {
    const Lock reshape_lock(reshape_mutex_);
    const Lock lock(lists_mutex_);
    for (const Region& region : live_) {
        if (region.exports) {
            visit(*region.exports);
        }
    }
}

umf_result_t Tracker::track(void* pointer, size_t size, bool borrowed) {
    if (BuiltinProvider* builtin = upstream_.real().builtin()) {
        UMF_TRY(builtin->became_region(pointer));
    }
    Region* region = take_record();
    if (region == nullptr) {
        return kOutOfMemory;
    }
    region->borrowed = borrowed;
    region->properties.describe(&upstream_, pointer, size);
    region->range = {address_of(pointer), std::max<size_t>(size, 1)};
    const umf_result_t result = enter(*region);
    if (result != kOk) {
        recycle(*region);
        return result;
    }
    count(size);
    return kOk;
}

umf_result_t Tracker::alloc(size_t size, size_t alignment, void** out) {
    void* pointer = nullptr;
    UMF_TRY(upstream_.alloc(size, alignment, &pointer));
    if (only_counts_) {
        count(pointer != nullptr ? size : 0);
    } else if (const umf_result_t tracked = pointer ? track(pointer, size) : kOk; tracked != kOk) {
        report_cleanup(upstream_.free(pointer, size));
        return tracked;
    }
    *out = pointer;
    return kOk;
}

// A pool may stand on another pool's stand-in, whose Tracker has the memory as a region too. The
// holders pass outwards with the free, and the last Tracker parks it.
umf_result_t Tracker::give_back_held(void* pointer, size_t size, Owned<RegionExports> exports) {
    for (Provider* next = &upstream_; next != &next->real();) {
        Tracker& outer = *static_cast<Tracker*>(next->state());
        if (Region* region = outer.find(pointer)) {
            {
                const Lock lock(outer.reshape_mutex_);
                std::swap(region->exports, exports);
            }
            return upstream_.free(pointer, size);
        }
        next = &outer.upstream_;
    }
    report_cleanup(parking::park(upstream_.real(), pointer, size, std::move(exports)));
    return kOk;
}

// Takes the region out of the map first: once freed, its address may at once be another's.
umf_result_t Tracker::give_back(Region& region, size_t size) {
    Owned<RegionExports> exports;
    {
        const Lock lock(reshape_mutex_);
        exports = std::move(region.exports);
        region_map.remove(region);
        set_live(region, false);
    }
    if (region.borrowed) {
        return kOk;
    }
    void* pointer = region.range.pointer();
    if (exports) {
        exports->revoke();
        if (exports->query() == FenceStatus::Pending) {
            return give_back_held(pointer, size, std::move(exports));
        }
        exports.reset();
    }
    return upstream_.free(pointer, size);
}

// Borrowed memory can't be parked, since its owner frees it as soon as we let go.
umf_result_t Tracker::check_not_held(Region& region) {
    const Lock lock(reshape_mutex_);
    if (region.exports) {
        region.exports->revoke();
        if (region.exports->query() == FenceStatus::Pending) {
            return fail(kOutOfResources,
                        "a peer has the borrowed memory at %p open; free it again later",
                        region.range.pointer());
        }
    }
    return kOk;
}

umf_result_t Tracker::free(void* pointer, size_t size) {
    Region* region = find(pointer);
    if (region == nullptr || region->properties.base != pointer) {
        UMF_TRY(upstream_.free(pointer, size));
        held_bytes_.fetch_sub(only_counts_ ? size : 0);
        return kOk;
    }
    if (region->borrowed) {
        UMF_TRY(check_not_held(*region));
    }
    const umf_result_t result = give_back(*region, size);
    held_bytes_.fetch_sub(region->properties.size);
    if (result == kOk || enter(*region) != kOk) {
        recycle(*region);
    } else {
        count(region->properties.size);
    }
    return result;
}

umf_result_t Tracker::free_all() {
    umf_result_t result = kOk;
    for (Region& region : live_) {
        // After a fork, this may be a slab that another thread was making or returning.
        os::allow_access(region.range);
        keep_first_failure(result, give_back(region, region.properties.size));
        recycle(region);
    }
    return result;
}

Result<Region*> Tracker::find_reshapable(void* pointer) {
    Region* region = find(pointer);
    if (region == nullptr || region->range.pointer() != pointer) {
        return fail(kInvalidArgument, "%p starts no region of this pool", pointer);
    }
    if (region->exports) {
        if (!region->exports->revoke_if_unused()) {
            return fail(kInvalidArgument, "the region at %p has exported blocks", pointer);
        }
        region->exports.reset();
    }
    return region;
}

umf_result_t Tracker::split(void* pointer, size_t total, size_t first) {
    if (only_counts_) {
        return upstream_.split(pointer, total, first);
    }
    const Lock lock(reshape_mutex_);
    auto found = find_reshapable(pointer);
    UMF_TRY(found);
    Region& lower = **found;
    if (lower.range.size != total || !region_map.can_split(lower)) {
        return fail(kInvalidArgument, "the region at %p is not %zu bytes with nothing nested",
                    pointer, total);
    }
    Region* upper = take_record();
    if (upper == nullptr) {
        return kOutOfMemory;
    }
    if (const umf_result_t result = upstream_.split(pointer, total, first); result != kOk) {
        recycle(*upper);
        return result;
    }
    upper->properties.describe(&upstream_, pointer_to(lower.range.base + first), total - first);
    region_map.split(lower, first, *upper);
    set_live(*upper, true);
    lower.properties.size = first;
    return kOk;
}

umf_result_t Tracker::merge(void* lower, void* upper, size_t total) {
    if (only_counts_) {
        return upstream_.merge(lower, upper, total);
    }
    const Lock lock(reshape_mutex_);
    auto low = find_reshapable(lower);
    UMF_TRY(low);
    auto high = find_reshapable(upper);
    UMF_TRY(high);
    if ((*low)->range.size + (*high)->range.size != total || !region_map.can_merge(**low, **high)) {
        return fail(kInvalidArgument,
                    "the regions at %p and %p are not %zu adjacent bytes with nothing nested",
                    lower, upper, total);
    }
    UMF_TRY(upstream_.merge(lower, upper, total));
    (*low)->properties.size = total;
    region_map.merge(**low, **high);
    set_live(**high, false);
    recycle(**high);
    return kOk;
}

} // namespace umf
