// What the POSIX files share.
#pragma once

#include "utils/os/file.hpp"
#include "utils/text.hpp"

#include <cerrno>
#include <sys/types.h>

namespace umf::os {

inline int descriptor(const Handle& handle) {
    return static_cast<int>(handle.native());
}

template <class Call>
auto retry_interrupted(Call call) {
    auto result = call();
    while (result == -1 && errno == EINTR) {
        result = call();
    }
    return result;
}

// `step` moves some of the bytes from an offset on, and tells how many. False if it moves none.
template <class Step>
bool transfer(Range offsets, Step step) {
    while (offsets.size != 0) {
        const auto moved =
            retry_interrupted([&] { return step(static_cast<off_t>(offsets.base), offsets.size); });
        if (moved <= 0) {
            return false;
        }
        const auto count = static_cast<size_t>(moved);
        offsets = {offsets.base + count, offsets.size - count};
    }
    return true;
}

// Records errno as the failure of `action`. Shortage of descriptors, memory or storage gives
// OUT_OF_HOST_MEMORY and names the remedy; anything else gives `otherwise`.
umf_result_t fail_errno(FailureSite otherwise, const char* action, const char* subject = "");

// Takes the result of a call that makes a descriptor.
Result<Handle> adopt(long result, FailureSite otherwise, const char* action,
                     const char* subject = "");

// PROT_* bits for UMF_PROTECTION_* bits.
int native_protection(unsigned protection);

// Whether errno tells of a lack of descriptors or memory, and so says nothing about what was asked.
inline bool is_shortage() {
    return errno == EMFILE || errno == ENFILE || errno == ENOMEM;
}

// The start of a file in /proc or /sys; empty if the system has none, or hides it.
inline constexpr size_t kLongestKernelText = 4095;
using KernelText = Text<kLongestKernelText>;
Result<KernelText> read_kernel_text(const char* path);

// The decimal number that follows the label in such a file, or 0.
Result<uint64_t> read_kernel_number(const char* path, const char* label = "");

Text<63> path_of_descriptor(const Handle& handle);

// Locks that last until the last copy of that opening is closed. False if another holds one.
Result<bool> try_lock_byte(const Handle& object, uint64_t offset);

} // namespace umf::os
