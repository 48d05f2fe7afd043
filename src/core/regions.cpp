// The coming and going of regions.
#include "core/regions.hpp"

#include "core/builtin_provider.hpp"
#include "core/held_ranges.hpp"
#include "utils/os/mapping_probe.hpp"
#include "utils/os/memory_checker.hpp"

namespace umf {
namespace {

constexpr size_t kFollowerPage = 4 * kKiB;

// A pool may stand on another pool's stand-in. The holders then pass outwards with the free.
umf_result_t free_after(Owned<Fence> holders, Provider& provider, Range range) {
    if (!holders) {
        return provider.free(range.pointer(), range.size);
    }
    Regions* outer = provider.stands_in_for();
    return outer != nullptr ? outer->free_when(range.pointer(), range.size, std::move(holders))
                            : held_ranges::add(provider, range, std::move(holders));
}

} // namespace

Regions::~Regions() {
    delete exports.load();
    followers_.delete_all();
    spare_.delete_all();
}

Regions::Region* Regions::wait_for(uintptr_t address) {
    Region* region = live_.containing(address);
    for (; region != nullptr && region->busy; region = live_.containing(address)) {
        became_idle_.wait(mutex_);
    }
    return region;
}

Result<Regions::Region*> Regions::take_record() {
    Region* region = spare_.empty() ? new Region : spare_.first();
    if (region == nullptr) {
        return kOutOfMemory;
    }
    if (!spare_.empty()) {
        spare_.remove(*region);
    }
    region->borrowed = false;
    region->writable_is_known = false;
    region->huge_runs = 0;
    region->entry.owner = this;
    region->entry.properties.pool.store(&pool_, std::memory_order_relaxed);
    return region;
}

umf_result_t Regions::enter(Region& region) {
    region.entry.range = region.range;
    if (const Region* other = live_.overlapping(region.range)) {
        return fail(kInvalidArgument, "the %zu bytes at %p cross the live %zu bytes at %p",
                    region.range.size, region.range.pointer(), other->range.size,
                    other->range.pointer());
    }
    UMF_TRY(tracked_ ? region_map.insert(region.entry) : kOk);
    live_.insert(region);
    bytes_.store(bytes() + region.entry.properties.size, std::memory_order_relaxed);
    peak_bytes_.store(std::max(peak_bytes(), bytes()), std::memory_order_relaxed);
    if (counts_as_live_) {
        live_blocks.change(static_cast<int64_t>(region.entry.properties.size));
    }
    return kOk;
}

void Regions::leave(Region& region) {
    report_cleanup(announce(region, 0));
    if (tracked_) {
        region_map.remove(region.entry);
    }
    live_.remove(region);
    bytes_.store(bytes() - region.entry.properties.size, std::memory_order_relaxed);
    if (counts_as_live_) {
        live_blocks.change(-static_cast<int64_t>(region.entry.properties.size));
    }
    while (Follower* follower = followers_.overlapping(region.range)) {
        followers_.remove(*follower);
        delete follower;
    }
}

umf_result_t Regions::adopt(Range range, bool borrowed) {
    BuiltinProvider* builtin = tracked_ ? provider_.builtin() : nullptr;
    UMF_TRY(builtin != nullptr ? builtin->became_region(range.pointer()) : kOk);
    const Lock lock(mutex_);
    auto taken = take_record();
    UMF_TRY(taken);
    Region& region = **taken;
    region.borrowed = borrowed;
    region.range = {range.base, std::max<size_t>(range.size, 1)};
    region.entry.properties.size = range.size;
    if (tracked_) {
        const Unlock unlocked(mutex_);
        region.entry.properties.describe(&provider_, range.pointer(), range.size);
    }
    umf_result_t result = enter(region);
    if (result == kOk && (result = announce(region, observer_mask_)) != kOk) {
        leave(region);
    }
    if (result != kOk) {
        spare_.insert_after(nullptr, region);
    }
    return result;
}

umf_result_t Regions::alloc(size_t size, size_t alignment, void** out) {
    void* pointer = nullptr;
    UMF_TRY(provider_.alloc(size, alignment, &pointer));
    if (BuiltinProvider* builtin = provider_.builtin()) {
        builtin->given_to_pool(pointer);
    }
    const umf_result_t result =
        pointer != nullptr ? adopt({address_of(pointer), size}, false) : kOk;
    if (result != kOk) {
        report_cleanup(provider_.free(pointer, size));
        return result;
    }
    *out = pointer;
    return kOk;
}

// Splits off what peers hold, so that it alone has to wait. After a failure, `range` is what the
// provider has refused to take back.
umf_result_t Regions::give_back(Range& range, size_t size, Owned<Fence> holders) {
    Exports* shared = exports.load();
    if (shared == nullptr || holders) {
        return holders ? free_after(std::move(holders), provider_, range)
                       : provider_.free(range.pointer(), size);
    }
    shared->revoke(range);
    for (bool whole = true;; whole = false) {
        Range part{range.base, shared->first_stretch(range).size};
        if (part != range && provider_.split(range.pointer(), range.size, part.size) != kOk) {
            part = range;
        }
        auto part_holders = shared->detach(part);
        umf_result_t result = kOk;
        if (!part_holders || *part_holders) {
            // A failure abandons the memory, which is safe for its holders.
            report_cleanup(part_holders ? free_after(std::move(*part_holders), provider_, part)
                                        : part_holders.code());
        } else {
            result = provider_.free(part.pointer(), whole && part == range ? size : part.size);
        }
        if (part == range) {
            return result;
        }
        report_cleanup(result);
        range = {part.end(), range.size - part.size};
    }
}

// Borrowed memory can't wait for its holders, since its owner frees it as soon as we let go.
umf_result_t Regions::check_not_held(Range borrowed) {
    Exports* shared = exports.load();
    if (shared == nullptr) {
        return kOk;
    }
    shared->revoke(borrowed);
    const auto stretch = shared->first_stretch(borrowed);
    return stretch.held || stretch.size != borrowed.size
               ? fail(kOutOfResources,
                      "a peer has the borrowed memory at %p open; free it again later",
                      borrowed.pointer())
               : shared->detach(borrowed).code();
}

// The region leaves first: once freed, its address may at once be another's.
umf_result_t Regions::free_when(void* pointer, size_t size, Owned<Fence> holders) {
    const Lock lock(mutex_);
    Region* region = wait_for(address_of(pointer));
    if (region == nullptr || region->range.pointer() != pointer) {
        const Unlock unlocked(mutex_);
        return holders ? free_after(std::move(holders), provider_, {address_of(pointer), size})
                       : provider_.free(pointer, size);
    }
    if (region->borrowed) {
        const Claim claim(*this, *region);
        const Unlock unlocked(mutex_);
        UMF_TRY(check_not_held(region->range));
    }
    leave(*region);
    Range left = region->range;
    umf_result_t result = kOk;
    if (!region->borrowed) {
        const Unlock unlocked(mutex_);
        result = give_back(left, size, std::move(holders));
    }
    if (result != kOk && left == region->range && enter(*region) == kOk) {
        report_cleanup(announce(*region, observer_mask_));
        return result;
    }
    spare_.insert_after(nullptr, *region);
    report_cleanup(result);
    return kOk;
}

umf_result_t Regions::free_all() {
    umf_result_t result = kOk;
    const Lock lock(mutex_);
    while (Region* region = live_.first()) {
        leave(*region);
        spare_.insert_after(nullptr, *region);
        const Unlock unlocked(mutex_);
        os::allow_access(region->range);
        keep_first_failure(
            result,
            region->borrowed ? kOk : give_back(region->range, region->entry.properties.size, {}));
    }
    return result;
}

Range Regions::bounds_at(uintptr_t address) {
    const Lock lock(mutex_);
    const Region* region = live_.containing(address);
    return region != nullptr ? region->range : Range{};
}

umf_result_t Regions::with_region(uintptr_t address, FunctionRef<umf_result_t(Range)> use) {
    const Lock lock(mutex_);
    Region* region = wait_for(address);
    if (region == nullptr) {
        return fail(kInvalidArgument, "%p was freed while it was in use", pointer_to(address));
    }
    const Claim claim(*this, *region);
    const Unlock unlocked(mutex_);
    return use(region->range);
}

Result<Properties*> Regions::properties_following(uintptr_t block) {
    const Lock lock(mutex_);
    const Region* region = live_.containing(block);
    if (region == nullptr) {
        return refuse(kInvalidArgument, "the address is in no tracked pool");
    }
    const uintptr_t key = std::max(round_down(block, kFollowerPage), region->range.base);
    Follower* follower = followers_.starting_at(key);
    if (follower == nullptr) {
        auto made = make<Follower>();
        UMF_TRY(made);
        follower = made->release();
        follower->range = {key, 1};
        FollowingProperties& properties = follower->properties;
        properties.pool = &pool_;
        properties.provider = &provider_;
        properties.base = pointer_to(key);
        properties.buffer_id = region->entry.properties.buffer_id.load();
        properties.pointer_type = region->entry.properties.pointer_type.load();
        properties.follows = true;
        properties.owner = this;
        followers_.insert(*follower);
    }
    return &follower->properties;
}

bool Regions::host_can_write(const void* block) {
    const Lock lock(mutex_);
    Region* region = live_.containing(address_of(block));
    if (region != nullptr && !region->writable_is_known) {
        region->writable_is_known = true;
        region->writable = os::host_can_write(block);
    }
    return region != nullptr && region->writable;
}

} // namespace umf
