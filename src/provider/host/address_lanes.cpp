#include "provider/host/address_lanes.hpp"

#include "utils/os/memory.hpp"

#include <atomic>

namespace umf {
namespace {

constexpr size_t kSlots = 256;
constexpr unsigned kMostChanges = 64;

// The address space is the process's, so its providers share this. A lane may outgrow its slot.
constinit std::atomic<bool> slot_taken[kSlots] = {};

size_t slot_size() {
    return round_down(os::spare_addresses().size / kSlots, AddressLanes::kAlignment);
}

} // namespace

AddressLanes::~AddressLanes() {
    leave_from(0);
}

void AddressLanes::leave_from(uint64_t offset) {
    for (; !lanes_.empty() && lanes_.back().first_offset >= offset; lanes_.pop_back()) {
        slot_taken[lanes_.back().slot] = false;
    }
}

bool AddressLanes::usable() const {
    return changes_ < kMostChanges && slot_size() != 0;
}

void AddressLanes::change_lane(uint64_t offset) {
    leave_from(offset);
    while (next_slot_ < kSlots && slot_taken[next_slot_].exchange(true)) {
        ++next_slot_;
    }
    if (next_slot_ == kSlots) {
        changes_ = kMostChanges;
        return;
    }
    const size_t slot = next_slot_++;
    const uintptr_t start =
        round_down(os::spare_addresses().end(), kAlignment) - (slot + 1) * slot_size();
    if (lanes_.push_back({offset, start + offset % kAlignment, slot}) != kOk) {
        slot_taken[slot] = false;
    }
    ++changes_;
}

uintptr_t AddressLanes::address_for(uint64_t offset) {
    if (lanes_.empty() && usable()) {
        change_lane(0);
    }
    uintptr_t address = 0;
    for (const Lane& lane : lanes_) {
        if (lane.first_offset <= offset) {
            address = lane.first_address + (offset - lane.first_offset);
        }
    }
    return usable() ? address : 0;
}

Range AddressLanes::offsets_of(Range addresses) const {
    for (const Lane& lane : lanes_) {
        const uint64_t limit = &lane == &lanes_.back() ? UINT64_MAX : (&lane + 1)->first_offset;
        const uint64_t offset = lane.first_offset + (addresses.base - lane.first_address);
        if (addresses.base >= lane.first_address && offset < limit) {
            return {offset, addresses.size};
        }
    }
    return {};
}

} // namespace umf
