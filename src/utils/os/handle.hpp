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

// Tells open objects apart. All zeros where the system can't.
struct ObjectId {
    uint64_t device = 0;
    uint64_t number = 0;
    bool operator==(const ObjectId&) const = default;
};

Result<ObjectId> identify(Handle::Native handle);

// A handle that the program knows nothing of. Programs close descriptors wholesale, so its number
// may come to stand for a file of theirs, which is then neither used nor closed. It never logs.
class WatchedHandle {
public:
    constexpr WatchedHandle() = default;
    explicit WatchedHandle(Handle handle);
    WatchedHandle(WatchedHandle&&) = default;
    WatchedHandle& operator=(WatchedHandle&& other) noexcept {
        forget_if_replaced();
        handle_ = std::move(other.handle_);
        identity_ = other.identity_;
        return *this;
    }
    ~WatchedHandle() { forget_if_replaced(); }

    // Whether the number stands for another object by now.
    bool replaced() const;
    const Handle& get() const { return handle_; }

private:
    void forget_if_replaced() {
        if (replaced()) {
            handle_.release();
        }
    }

    Handle handle_;
    ObjectId identity_;
};

// A handle that tells others that this process is alive, so a forked child closes its copy.
// Hold a NoFork from opening the handle until it is in here.
class UninheritedHandle : Pinned {
public:
    constexpr UninheritedHandle() = default;
    ~UninheritedHandle() { reset({}); }

    void reset(Handle handle);
    bool replaced() const { return handle_.replaced(); }
    const Handle& get() const { return handle_.get(); }

private:
    struct Registry;
    WatchedHandle handle_;
    Link<UninheritedHandle> link_;
};

// What must match, beside the id, for a process id to mean this process: its PID namespace on
// Linux, its creation time on Windows.
uint64_t process_token();

Result<Handle> duplicate(Handle::Native handle);

// Copies a handle out of another process. Ids get reused, so check what arrives.
Result<Handle> copy_handle_from(uint32_t process, uint64_t token, Handle::Native handle);

} // namespace umf::os
