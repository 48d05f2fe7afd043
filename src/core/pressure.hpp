// What happens when a budget is full.
#pragma once

#include "core/budget.hpp"
#include "utils/thread_state.hpp"

namespace umf {

// Marks a call into a client's pool or provider, which may hold locks of its own. An allocation
// that meets a budget in there just fails; the outermost one makes room and starts over.
class [[nodiscard]] InClientCode : Pinned {
public:
    explicit InClientCode(bool is_client = true) : thread_(is_client ? this_thread() : nullptr) {
        adjust(1);
    }
    ~InClientCode() { adjust(-1); }

private:
    void adjust(int step) {
        if (thread_ != nullptr) {
            thread_->client_depth += step;
        }
    }

    ThreadState* thread_;
};

// For after a failed allocation from `pool`, or with NULL, from a provider. If a budget was the
// cause, makes room and repeats `attempt`, until that gives true or nothing more can be done.
UMF_COLD void retry_if_over_budget(Pool* pool, FunctionRef<bool()> attempt);

// Trims pools if the new limit needs it.
umf_result_t set_budget_limit(Budget& budget, size_t limit);

} // namespace umf
