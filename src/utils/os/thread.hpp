#pragma once

#include "utils/result.hpp"
#include "utils/thread_words.hpp"

#include <atomic>
#include <cstdint>

namespace umf::os {

// Every call passes the same callback.
umf_result_t call_at_thread_exit(void (*callback)(ThreadState*), ThreadState* state);

// From that callback: asks to be called once more, after the other libraries' callbacks.
bool postpone_thread_exit(ThreadState* state);

umf_result_t call_around_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

// Makes every running thread of the process execute a full memory barrier. The system may
// refuse, at first or from some moment on.
bool process_barrier_available();
[[nodiscard]] bool process_barrier();

// Sleeps while the word has that value, until another thread of this process wakes it. It may
// return early. Waking does not read the word, which may be gone by then.
void park(const std::atomic<uint32_t>& word, uint32_t value);
void wake_one(const std::atomic<uint32_t>& word);
void wake_all(const std::atomic<uint32_t>& word);

void yield();
void sleep_microseconds(unsigned microseconds);

} // namespace umf::os
