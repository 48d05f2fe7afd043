// What a provider offers if its bytes lie in a file or on a device, where a later process can find
// them by their offsets. Bytes that it found there, and has not been told to release, are old.
#pragma once

#include "utils/range.hpp"
#include "utils/result.hpp"

#include <optional>

namespace umf {

// Thread-safe.
class Storage {
public:
    virtual Result<uint64_t> offset_at(uintptr_t address) = 0;

    // Nothing unless one mapping has all of the offsets. It is quick, and leaves no error text.
    virtual std::optional<uintptr_t> address_at(Range offsets) = 0;

    // Maps the offsets if that is still to do. Then gives the addresses that could be claimed in
    // one piece around the byte at `from`, within the multiples of `unit` that cover the offsets.
    virtual Result<Range> find_claimable(Range offsets, uint64_t from, size_t unit) = 0;

    // Makes such addresses an allocation, with the bytes that they have. True if those are old.
    virtual Result<bool> claim(Range addresses) = 0;

    // Frees the old bytes that are in no allocation.
    virtual umf_result_t release_old() = 0;

    virtual umf_result_t persist(Range addresses) = 0;

protected:
    ~Storage() = default;
};

} // namespace umf
