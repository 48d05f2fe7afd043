// How a device's streams order a channel's messages: by writing and awaiting words of a lane.
#pragma once

#include "ipc/importer.hpp"
#include "utils/list.hpp"
#include "utils/metadata.hpp"
#include "utils/os/memory.hpp"

#include <atomic>

namespace umf::ipc::channel {

// Keeps some host memory within reach of streams. Destroying it may wait for the device.
class StreamAccess : public metadata::Object, Pinned {
public:
    virtual ~StreamAccess() = default;

    os::Mapping retired_memory;
    Link<StreamAccess> link;
};

// A caller's stream, for the length of one call.
class Stream {
public:
    using Word = std::atomic<uint32_t>;

    virtual Result<Owned<StreamAccess>> reach(Range memory) = 0;
    virtual umf_result_t write(Word& word, uint32_t value) = 0;
    // Until the word has that value, or one that counts as later.
    virtual umf_result_t await(Word& word, uint32_t value) = 0;
    virtual umf_result_t synchronize() = 0;
    // Good after the stream itself is gone.
    virtual DeviceWait wait_for_context() = 0;

protected:
    ~Stream() = default;
};

// The memory of a lane, which streams may come to use.
class LaneMemory : Pinned {
public:
    // Only our own thread can free a stream that waits for a dead peer, so that thread must never
    // wait for the device. What streams have used is left for end_retired().
    ~LaneMemory();

    // For the program's threads, with no lock held.
    static void end_retired();

    umf_result_t open_to(Stream& stream, Range words) {
        return access_ ? kOk : stream.reach(words).store(&access_);
    }

    os::Mapping mapping;

private:
    Owned<StreamAccess> access_;
};

} // namespace umf::ipc::channel
