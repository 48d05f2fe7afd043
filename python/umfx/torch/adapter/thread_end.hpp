// Tensors may be freed after PyTorch's state for the thread has gone.
#pragma once

#include <optional>

namespace umf::torch {

// Gives nothing once that state may be gone. A thread's first call must come before its end.
template <class Ask>
auto unless_thread_has_ended(Ask ask) -> std::optional<decltype(ask())> {
    thread_local bool has_ended = false;
    struct Watch {
        ~Watch() { has_ended = true; }
    };
    if (has_ended) {
        return std::nullopt;
    }
    const auto answer = ask();
    // It is made after the state, and so goes before it.
    thread_local const Watch watch;
    return answer;
}

} // namespace umf::torch
