#pragma once

#include "utils/immortal.hpp"
#include "utils/list.hpp"
#include "utils/result.hpp"

#include <atomic>
#include <cstdint>
#include <utility>

namespace umf::os {

// Owns a file descriptor or a Windows handle. None that we make is inherited across exec.
// It is for the length of one call; what is kept longer goes into a WatchedHandle.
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

// Tells open objects apart. All zeros where the system can't.
struct ObjectId {
    uint64_t device = 0;
    uint64_t number = 0;
    bool operator==(const ObjectId&) const = default;
};

Result<ObjectId> identify(Handle::Native handle);

// Owns a handle that outlives the call that opened it. Between our calls a program may close any
// descriptor that it doesn't know, and reuse the number, even for its own opening of the same file.
// The handle is then lost: its number is never used or closed again.
class WatchedHandle {
public:
    constexpr WatchedHandle() = default;
    // The number may change: those of the standard streams are left to the program.
    explicit WatchedHandle(Handle handle) { reset(std::move(handle)); }
    WatchedHandle(WatchedHandle&& other) noexcept { take_from(other); }
    WatchedHandle& operator=(WatchedHandle&& other) noexcept;
    ~WatchedHandle() { report_cleanup(close()); }

    void reset(Handle handle);
    umf_result_t close();

    // Empty once lost, so that whatever is tried with it fails. Each call asks the system, and
    // never logs. The answer is good until the program next runs: don't keep it, or its number.
    const Handle& get() const;

    // Whether it was given a handle, lost since or not.
    bool assigned() const { return static_cast<bool>(handle_); }
    bool lost() const { return assigned() && !get(); }

    // Fails, with the remedy, if it is lost.
    umf_result_t check() const;

    // Moves whenever any owner gets a handle or finds its own lost. A program that has closed ours
    // must open new ones to go on, so this tells a hot path when to ask again.
    static uint64_t changes();

protected:
    constexpr explicit WatchedHandle(bool closes_in_child) : closes_in_child_(closes_in_child) {}

private:
    // What tells our opening from whatever else comes to have its number.
    struct Mark {
        ObjectId object;
        bool on_opening = false;
    };
    struct Registry;

    // Each system has its own.
    static Mark mark(Handle& handle);
    bool still_marked() const;

    void take_from(WatchedHandle& other);

    Handle handle_;
    Mark mark_;
    mutable std::atomic<bool> lost_{false};
    bool closes_in_child_ = false;
    Link<WatchedHandle> link_;
};

// One that tells others that this process is alive, so a forked child closes its copy.
// Hold a NoFork from opening the handle until it is in here.
class UninheritedHandle : public WatchedHandle, Pinned {
public:
    constexpr UninheritedHandle() : WatchedHandle(true) {}
};

// What must match, beside the id, for a process id to mean this process: its PID namespace on
// Linux, its creation time on Windows.
uint64_t process_token();

// How many handles the process may have open.
uint64_t handle_limit();

// Whether last_error() tells of a lack of handles, memory or addresses.
bool last_error_is_shortage();

Result<Handle> duplicate(Handle::Native handle);

// Copies a handle out of another process. Ids get reused, so check what arrives.
Result<Handle> copy_handle_from(uint32_t process, uint64_t token, Handle::Native handle);

} // namespace umf::os
