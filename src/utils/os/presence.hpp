// What processes need to keep a table together in a shared object.
#pragma once

#include "utils/fork.hpp"
#include "utils/os/memory.hpp"

namespace umf::os {

// Any process can make the object larger, up to `largest`, and none can make it smaller, so no peer
// can make a mapping of it fault.
Result<Handle> create_growing_object(const char* label, uint64_t largest);
umf_result_t grow_object(const Handle& object, uint64_t least_size);

// A number on a shared object that one claim at a time has, and that the system frees when the
// process dies or execs. It needs no descriptor, so a program can't end it by closing those.
// `object_key` is a random number that stands for the object.
class Presence {
public:
    constexpr Presence() = default;
    Presence(Presence&&) = default;
    Presence& operator=(Presence&& other) noexcept {
        leave();
        event_ = std::move(other.event_);
        page_ = std::move(other.page_);
        shared_ = other.shared_;
        process_ = other.process_;
        return *this;
    }
    ~Presence() { leave(); }

    // False if another has the number. With `token`, the claim also lasts for as long as any
    // process has a copy of the handle that is put there.
    Result<bool> try_claim(const Handle& object, uint64_t object_key, uint32_t number,
                           Handle* token = nullptr);
    void leave();

    // A child has no part in a claim, unless it was forked after this. The claim then lasts until
    // all who share it have left.
    umf_result_t share_with_children();

    // True also when the answer can't be had.
    static bool claimed(const Handle& object, uint64_t object_key, uint32_t number);

private:
    // What keeps the claim on Windows, and elsewhere.
    Handle event_;
    Mapping page_;
    bool shared_ = false;
    ProcessStamp process_ = ProcessStamp::none();
};

} // namespace umf::os
