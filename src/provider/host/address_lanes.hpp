// Gives consecutive offsets consecutive addresses, in lanes that the system won't choose for
// itself for a long time. Nothing is reserved, so a lane costs nothing under `ulimit -v`; and an
// address is only ever a hint, so whatever else comes to lie there is safe.
#pragma once

#include "utils/immortal.hpp"
#include "utils/range.hpp"
#include "utils/vector.hpp"

namespace umf {

// Not thread-safe.
class AddressLanes : Pinned {
public:
    // An address is aligned as its offset is, up to this.
    static constexpr size_t kAlignment = 2 * kMiB;

    ~AddressLanes();

    // False where the system takes no hints, or has turned down too many.
    bool usable() const;

    // 0 if there is none.
    uintptr_t address_for(uint64_t offset);

    // Empty for addresses that are in no lane.
    Range offsets_of(Range addresses) const;

    // The offsets from here on get another lane, since something is in their way.
    void change_lane(uint64_t offset);

private:
    struct Lane {
        uint64_t first_offset;
        uintptr_t first_address;
        size_t slot;
    };

    void leave_from(uint64_t offset);

    Vector<Lane> lanes_;
    size_t next_slot_ = 0;
    unsigned changes_ = 0;
};

} // namespace umf
