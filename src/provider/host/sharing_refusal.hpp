// Why a program's heap has private pages where shared ones were asked for: a sandbox may refuse
// any of the calls that sharing needs, at any time, and malloc must go on.
#pragma once

#include "utils/mutex.hpp"
#include "utils/result.hpp"
#include "utils/text.hpp"

#include <optional>

namespace umf {

// Thread-safe.
class SharingRefusal {
public:
    // Straight after a failure to get shared memory. Nothing if it was for lack of memory or
    // storage, which private pages must not hide.
    struct Cause {
        Text<200> text;
        bool lasts = false;
    };
    static std::optional<Cause> latest_cause();

    void record(const Cause& cause);
    bool happened() const { return happened_; }
    // A filter is never lifted, so asking again is of no use.
    bool lasts() const { return lasts_; }

    // For an export of the private pages.
    umf_result_t explain();

private:
    std::atomic<bool> happened_{false};
    std::atomic<bool> lasts_{false};
    Mutex mutex_;
    Text<200> cause_ UMF_GUARDED_BY(mutex_);
};

} // namespace umf
