// Which pages of a device one provider may hand out. A provider locks the pages that it uses among
// the owner locks, and a consumer's mapping locks its pages among the user locks. So nothing is
// kept on the device, and a process that dies at any line leaves nothing behind.
#pragma once

#include "utils/os/file.hpp"
#include "utils/vector.hpp"

namespace umf {

// Ranges are offsets of whole pages. Not thread-safe. It belongs to the process that started it.
// If the program closes its descriptor, it keeps all the pages that it has, and gets no more.
class DeviceClaims : Pinned {
public:
    // A consumer keeps a mapping for a while after closing the last block in it. On pages that have
    // been ours all the while, the pool has seen to it that nothing is open.
    enum class OwnMappedPages { Avoid, Reuse };

    umf_result_t start(const os::Handle& device, size_t size, size_t page);

    // Gives nothing once the range is ours, or else an offset before which no range of this size
    // that starts later can be had either.
    Result<std::optional<uint64_t>> claim(Range range, OwnMappedPages choice);

    // Pages that a consumer has mapped stay ours until a later release finds them unmapped.
    umf_result_t release(Range range);

    Result<bool> has_other_providers() const;

private:
    enum class State : uint8_t { Unclaimed, InUse, Lingering };

    Result<std::optional<uint64_t>> find_consumer(Range range, OwnMappedPages choice) const;
    Range run_at(uint64_t offset, uint64_t end) const;
    State state_at(uint64_t offset) const { return states_[offset / page_]; }
    void set_state(Range range, State state);
    Result<bool> settle(Range range);

    const os::Handle& opening() const { return locks_.handle().get(); }

    size_t page_ = 0;
    os::LockHolder locks_;
    Vector<State> states_;
    // Covers every lingering page.
    Range lingering_;
};

} // namespace umf
