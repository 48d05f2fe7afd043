#include "provider/level_zero/allocations.hpp"

#include <bit>

namespace umf::level_zero {

// Makes an allocation resident on each of `devices` that is in `wanted`, and evicts it from the
// rest of them.
umf_result_t Allocations::apply(void* pointer, Facts& facts, DeviceSet wanted,
                                DeviceSet devices) const {
    for (; devices != 0; devices &= devices - 1) {
        const int index = std::countr_zero(devices);
        const DeviceSet bit = DeviceSet{1} << index;
        const bool add = (wanted & bit) != 0;
        const auto function = add ? ze_.zeContextMakeMemoryResident : ze_.zeContextEvictMemory;
        UMF_TRY(check(function(context_, devices_[index], pointer, facts.size),
                      add ? "make memory resident" : "evict memory"));
        facts.resident_on = (facts.resident_on & ~bit) | (wanted & bit);
    }
    return kOk;
}

umf_result_t Allocations::apply_unlocked(Allocation& allocation, DeviceSet devices) {
    Facts facts = allocation.facts;
    const DeviceSet wanted = wanted_;
    umf_result_t result = kOk;
    {
        const Unlock unlocked(mutex_);
        result = apply(allocation.pointer(), facts, wanted, devices);
    }
    allocation.facts.resident_on = facts.resident_on;
    return result;
}

umf_result_t Allocations::change_residency(ze_device_handle_t device, bool add) {
    if (device == nullptr) {
        return fail(kInvalidArgument, "a resident device can't be NULL");
    }
    const Lock lock(mutex_);
    while (changing_) {
        progress_.wait(mutex_);
    }
    auto* slot = std::find_if(std::begin(devices_), std::end(devices_),
                              [&](auto known) { return known == device || known == nullptr; });
    const DeviceSet bit = slot != std::end(devices_) ? DeviceSet{1} << (slot - devices_) : 0;
    if (((wanted_ & bit) != 0) == add) {
        return fail(kInvalidArgument, "device %p is %s a resident device",
                    static_cast<void*>(device), add ? "already" : "not");
    }
    if (bit == 0) {
        return fail(kOutOfResources, "a provider knows at most %zu resident devices",
                    kMostResidentDevices);
    }
    if (*slot == nullptr) {
        *slot = device;
    }
    wanted_ ^= bit;
    changing_ = true;
    umf_result_t result = kOk;
    for (Allocation* next = table_.oldest(); next != nullptr && result == kOk;
         next = next->link.next) {
        if (next->facts.is_region && ((next->facts.resident_on ^ wanted_) & bit) != 0) {
            visited_ = next;
            result = apply_unlocked(*next, bit);
            visited_ = nullptr;
            progress_.notify_all();
        }
    }
    changing_ = false;
    progress_.notify_all();
    return result == kOk ? kOk : kProviderSpecific;
}

ze_device_handle_t Allocations::first_resident_device() const {
    const DeviceSet wanted = wanted_;
    return wanted != 0 ? devices_[std::countr_zero(wanted)] : nullptr;
}

umf_result_t Allocations::admit(void* pointer, Owned<Allocation> allocation) {
    const DeviceSet wanted = wanted_;
    UMF_TRY(apply(pointer, allocation->facts, wanted, wanted));
    restore(pointer, std::move(allocation));
    return kOk;
}

umf_result_t Allocations::mark_as_region(void* pointer) {
    const Lock lock(mutex_);
    Allocation* allocation = table_.find(pointer);
    if (allocation == nullptr) {
        return kOk;
    }
    while (const DeviceSet missed = wanted_ ^ allocation->facts.resident_on) {
        UMF_TRY(apply_unlocked(*allocation, missed));
    }
    allocation->facts.is_region = true;
    return kOk;
}

std::optional<Allocations::Facts> Allocations::facts_of(const void* pointer) {
    const Lock lock(mutex_);
    const Allocation* allocation = table_.find(pointer);
    return allocation != nullptr ? std::optional(allocation->facts) : std::nullopt;
}

Owned<Allocations::Allocation> Allocations::withdraw(void* pointer) {
    const Lock lock(mutex_);
    while (visited_ != nullptr && visited_->pointer() == pointer) {
        progress_.wait(mutex_);
    }
    return table_.take(pointer);
}

void Allocations::restore(void* pointer, Owned<Allocation> allocation) {
    const Lock lock(mutex_);
    table_.insert(pointer, std::move(allocation));
}

} // namespace umf::level_zero
