#pragma once

#include "utils/os/handle.hpp"
#include "utils/range.hpp"

namespace umf::os {

// A numbered place that one process at a time occupies on a shared object, and that the kernel
// vacates when the process dies. `object_key` is a random number that stands for the object.
class Presence : Pinned {
public:
    // Takes the lowest vacant place of the range.
    Result<uint32_t> claim(const Handle& object, uint64_t object_key, Range places);
    void leave();

    // True also when the answer can't be had.
    static bool occupied(const Handle& object, uint64_t object_key, uint32_t place);

private:
    UninheritedHandle place_;
};

} // namespace umf::os
