// Hands descriptors to other processes of the same user over a local socket, for systems that
// don't let them copy descriptors for themselves.
#pragma once

#include "utils/function_ref.hpp"
#include "utils/os/handle.hpp"

#include <atomic>

namespace umf::os {

inline constexpr unsigned kPeerTimeoutMs = 2000;

struct HandleRequest {
    uint64_t secret = 0;
    uint64_t offer = 0;
};

// Calls `send` with the handle asked for, if the request is good. It must not block.
using HandleLookup = void (*)(const HandleRequest& request, FunctionRef<void(Handle::Native)> send);

struct HandleService {
    // The same throughout a process.
    uint64_t name = 0;
    HandleLookup lookup = nullptr;
    // The socket and its thread go once this has been false for a second.
    bool (*needed)() = nullptr;
};

// Starts the socket and its thread, unless they are there.
umf_result_t serve_handles(const HandleService& service);

// Has the kernel mark a word in shared memory when this process dies or execs, in place of the
// previous word. The word is 0 while the service does not run, and where the kernel can't.
void publish_life_sign(std::atomic<uint32_t>& word);

enum class LifeSign { Unknown, Alive, Dead };

inline LifeSign read_life_sign(const std::atomic<uint32_t>& word) {
    constexpr uint32_t kOwnerDied = 0x40000000;
    const uint32_t value = word.load();
    if (value == 0) {
        return LifeSign::Unknown;
    }
    return (value & kOwnerDied) != 0 ? LifeSign::Dead : LifeSign::Alive;
}

// Takes at most kPeerTimeoutMs.
Result<Handle> request_handle(uint64_t service, const HandleRequest& request);

} // namespace umf::os
