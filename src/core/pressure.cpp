#include "core/pressure.hpp"

#include "core/parking.hpp"
#include "core/pool.hpp"

namespace umf {
namespace {

constexpr unsigned kMostRetries = 1024;

// `also` may stand on a provider that wraps one of the budget's.
void make_room(Budget& budget, const Pool* also) {
    parking::poll(DeferredQueue::kAll);
    const InClientCode no_nested_attempts;
    for_each_pool([&](Pool& pool) {
        if (&pool == also || pool.provider().meter().budget().get() == &budget) {
            pool.give_back_unused();
        }
    });
}

bool callback_wants_retry(Budget& budget, size_t missing) {
    const InClientCode no_nested_attempts;
    const Budget::Callback callback = budget.callback();
    return callback.function != nullptr && callback.function(callback.context, missing) != 0;
}

} // namespace

void retry_if_over_budget(Pool* pool, FunctionRef<bool()> attempt) {
    ThreadState& thread = peek_thread();
    if (thread.over_budget.budget == 0 || thread.client_depth != 0) {
        return;
    }
    BudgetRef budget = Budget::with_id(std::exchange(thread.over_budget, {}).budget);
    for (unsigned retries = 0; budget; ++retries) {
        make_room(*budget, pool);
        thread.over_budget = {};
        const bool succeeded = attempt();
        const auto refusal = std::exchange(thread.over_budget, {});
        if (succeeded || refusal.budget == 0) {
            return;
        }
        if (refusal.budget != budget->id() && retries < kMostRetries) {
            budget = Budget::with_id(refusal.budget);
            continue;
        }
        const ErrorText reason = thread.error_text;
        if (retries == kMostRetries || !callback_wants_retry(*budget, refusal.missing)) {
            budget->count_refusal();
            thread.error_text = reason;
            thread.over_budget = {};
            return;
        }
    }
}

umf_result_t set_budget_limit(Budget& budget, size_t limit) {
    if (budget.try_set_limit(limit)) {
        return kOk;
    }
    if (peek_thread().client_depth == 0) {
        make_room(budget, nullptr);
    }
    return budget.try_set_limit(limit)
               ? kOk
               : fail(kOutOfResources, "%zu bytes are in use, more than the new limit of %zu",
                      budget.stats().used, limit);
}

} // namespace umf
