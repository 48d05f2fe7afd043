#pragma once

#include "utils/os/system.hpp"

#include <umf/ext/error.h>

namespace umf::ipc {

inline constexpr umf_result_t kTimedOut = UMFX_RESULT_TIMED_OUT;

// A timeout in milliseconds: 0 tries once, and a negative one never ends. The clock starts at the
// first question, so a call that need not wait does not read it.
class Deadline {
public:
    explicit Deadline(int64_t timeout_ms) : timeout_ms_(timeout_ms) {}

    // 0 once the time is up.
    unsigned left_ms(unsigned most) {
        if (timeout_ms_ <= 0) {
            return timeout_ms_ == 0 ? 0 : most;
        }
        const uint64_t now = os::monotonic_milliseconds();
        // The present millisecond may be nearly over.
        end_ = end_ != 0 ? end_ : now + static_cast<uint64_t>(timeout_ms_) + 1;
        return static_cast<unsigned>(std::min<uint64_t>(end_ - std::min(now, end_), most));
    }
    bool passed() { return left_ms(1) == 0; }

private:
    int64_t timeout_ms_;
    uint64_t end_ = 0;
};

} // namespace umf::ipc
