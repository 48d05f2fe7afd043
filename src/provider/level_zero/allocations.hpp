#pragma once

#include "provider/address_table.hpp"
#include "provider/level_zero/loader.hpp"

#include <optional>

namespace umf::level_zero {

inline constexpr size_t kMostResidentDevices = 64;

// One provider's live allocations, and the devices on which they are resident. Thread-safe.
class Allocations : Pinned {
public:
    // Bit n stands for the nth device that the provider was ever given.
    using DeviceSet = uint64_t;

    struct Facts {
        size_t size;
        DeviceSet resident_on;
        bool is_region;
        // It was allocated for export as external memory.
        bool external;
    };
    using Allocation = AddressTable<Facts>::Entry;

    Allocations(const Loader& ze, ze_context_handle_t context) : ze_(ze), context_(context) {}

    // Adds a device to the set or removes it, and applies that to each region.
    umf_result_t change_residency(ze_device_handle_t device, bool add);

    // NULL if the set is empty.
    ze_device_handle_t first_resident_device() const;

    // Makes a new allocation resident on the set, and records it.
    umf_result_t admit(void* pointer, Owned<Allocation> allocation);

    // Changes reach an allocation from now on. Those made since admit() are made up for.
    umf_result_t mark_as_region(void* pointer);

    // Nothing unless the address starts an allocation.
    std::optional<Facts> facts_of(const void* pointer);

    // Out of reach of changes while it is being freed. Empty for an unknown address.
    Owned<Allocation> withdraw(void* pointer);
    void restore(void* pointer, Owned<Allocation> allocation);

private:
    umf_result_t apply(void* pointer, Facts& facts, DeviceSet wanted, DeviceSet devices) const;
    umf_result_t apply_unlocked(Allocation& allocation, DeviceSet devices) UMF_REQUIRES(mutex_);

    const Loader& ze_;
    ze_context_handle_t context_;
    Mutex mutex_;
    // One change runs at a time, and calls the driver without the lock. The allocation that it has
    // come to stays in the table meanwhile.
    bool changing_ UMF_GUARDED_BY(mutex_) = false;
    const Allocation* visited_ UMF_GUARDED_BY(mutex_) = nullptr;
    Condition progress_;
    // A slot is written once, before its bit is first set, so admit() needs no lock to read it.
    ze_device_handle_t devices_[kMostResidentDevices] = {};
    std::atomic<DeviceSet> wanted_{0};
    AddressTable<Facts> table_ UMF_GUARDED_BY(mutex_);
};

} // namespace umf::level_zero
