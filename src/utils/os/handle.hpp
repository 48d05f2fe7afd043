#pragma once

#include "utils/immortal.hpp"
#include "utils/list.hpp"
#include "utils/result.hpp"

#include <cstdint>
#include <utility>

namespace umf::os {

// Owns a file descriptor or a Windows handle. None that we make is inherited across exec.
class Handle {
public:
    using Native = int64_t;
    static constexpr Native kNone = -1;

    constexpr Handle() = default;
    explicit Handle(Native native) : native_(native) {}
    Handle(Handle&& other) noexcept : native_(other.release()) {}
    Handle& operator=(Handle&& other) noexcept {
        const Handle old(std::exchange(native_, other.release()));
        return *this;
    }
    ~Handle() { report_cleanup(close()); }

    explicit operator bool() const { return native_ != kNone; }
    Native native() const { return native_; }
    Native release() { return std::exchange(native_, kNone); }
    umf_result_t close();

private:
    Native native_ = kNone;
};

// A handle that tells others that this process is alive, so a forked child closes its copy.
// Hold a NoFork from opening the handle until it is in here.
class UninheritedHandle : Pinned {
public:
    constexpr UninheritedHandle() = default;
    ~UninheritedHandle() { reset({}); }

    void reset(Handle handle);
    const Handle& get() const { return handle_; }

private:
    struct Registry;
    Handle handle_;
    Link<UninheritedHandle> link_;
};

// Tells open objects apart. All zeros where the system can't.
struct ObjectId {
    uint64_t device = 0;
    uint64_t number = 0;
    bool operator==(const ObjectId&) const = default;
};

Result<ObjectId> identify(Handle::Native handle);

// What must match, beside the id, for a process id to mean this process: its PID namespace on
// Linux, its creation time on Windows.
uint64_t process_token();

Result<Handle> duplicate(Handle::Native handle);

// Copies a handle out of another process. Ids get reused, so check what arrives.
Result<Handle> copy_handle_from(uint32_t process, uint64_t token, Handle::Native handle);

} // namespace umf::os
