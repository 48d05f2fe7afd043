// Finding a shared object by a key, with no daemon and no file. The key belongs to one user, and
// leads to the object for as long as any process has joined it.
#pragma once

#include "utils/hash_table.hpp"
#include "utils/os/handle.hpp"

namespace umf::os {

class Rendezvous : Pinned {
public:
    enum class Outcome : uint8_t {
        Joined,
        Absent,
        // Its members did not answer in the time given; they may be stopped.
        Silent
    };
    enum class Children : uint8_t { LeftOut, Join };

    struct Request {
        HashKey key;
        // The most that a new object may grow to, by grow_object. With 0, none is made.
        uint64_t largest = 0;
        unsigned patience_ms = 0;
        // Forked children that join must call serve_in_child().
        Children children = Children::LeftOut;
    };

    ~Rendezvous() { leave(); }

    // May start a thread, so hold no lock. A new object is zeroed.
    Result<Outcome> join(const Request& request);
    void leave();

    const WatchedHandle& object() const { return object_; }

    static umf_result_t serve_in_child();

private:
    class Server;

    WatchedHandle object_;
    // The rest is unused on Windows, whose named objects have this lifetime by themselves.
    WatchedHandle listener_;
    Children children_ = Children::LeftOut;
    Link<Rendezvous> link_;
};

} // namespace umf::os
