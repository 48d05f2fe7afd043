#pragma once

#include "ipc/deadline.hpp"
#include "utils/os/presence.hpp"
#include "utils/os/rendezvous.hpp"

#include <string_view>

namespace umf::ipc {

inline constexpr size_t kLongestSharedName = 200;
using SharedName = Text<kLongestSharedName>;

Result<SharedName> check_shared_name(const char* name);

// The shared object behind a name, with numbered seats that the system frees when their occupants
// die. A new one is all zeros, which every layout takes for its empty state. Its first word is
// ours.
class Board : Pinned {
public:
    // Each has names of its own. The values are the versions of their layouts, too.
    enum class Kind : uint16_t { Block = 0x101, Channel = 0x201, Keeper = 0x301 };

    struct Request {
        Kind kind;
        std::string_view name;
        // This much is mapped.
        size_t size = 0;
        uint64_t largest = 0;
        bool create = true;
        os::Rendezvous::Children children = os::Rendezvous::Children::LeftOut;
    };

    // False if there is none, and none was to be made. Hold no lock.
    Result<bool> join(const Request& request, Deadline& deadline);
    void leave();

    template <class Layout>
    Layout& as() const {
        return *static_cast<Layout*>(mapping_.address());
    }
    const os::WatchedHandle& object() const { return place_.object(); }

    // Takes the lowest free seat from `first` on, below `end`; else gives `end`.
    Result<uint32_t> take_seat(os::Presence& presence, uint32_t first, uint32_t end) const;
    // Errs towards true.
    bool is_taken(uint32_t seat) const { return os::Presence::claimed(object().get(), key_, seat); }

private:
    os::Rendezvous place_;
    os::Mapping mapping_;
    uint64_t key_ = 0;
};

} // namespace umf::ipc
