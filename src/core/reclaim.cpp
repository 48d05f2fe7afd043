#include "core/reclaim.hpp"

#include "core/call_context.hpp"
#include "core/held_ranges.hpp"
#include "core/pool.hpp"
#include "utils/os/system.hpp"

namespace umf {
namespace {

constexpr unsigned kMostRetries = 1024;

// A thread that is refused over and over, as when it falls back on another tier, would keep other
// threads' caches empty and their fences polled. Beyond this many refusals in a period it leaves
// both alone. The time that they take is no part of the period, or a long backlog would end it.
constexpr uint32_t kThoroughRefusals = 32;
constexpr uint64_t kPeriodMs = 50;

// Moves only when a pool that had been reclaimed from is used again.
constinit std::atomic<uint64_t> changes{1};

bool may_be_thorough(ThreadState& thread) {
    if (thread.recent_refusals >= kThoroughRefusals &&
        os::monotonic_milliseconds() - thread.first_refusal_ms >= kPeriodMs) {
        thread.recent_refusals = 0;
    }
    return thread.recent_refusals < kThoroughRefusals;
}

void count_thorough_refusal(ThreadState& thread, uint64_t began_ms) {
    if (has_state(thread) && thread.recent_refusals < kThoroughRefusals) {
        const uint64_t now = os::monotonic_milliseconds();
        thread.first_refusal_ms = thread.recent_refusals++ == 0
                                      ? now
                                      : std::min(thread.first_refusal_ms + (now - began_ms), now);
    }
}

// Reclaiming must not cover up why the allocation failed.
template <class Step>
bool keeping_the_cause(Step step) {
    ThreadState& thread = peek_thread();
    const ErrorText cause(thread.error_text.view());
    const auto refusal = thread.context.refusal;
    const bool helped = step();
    if (has_state(thread)) {
        thread.error_text.assign(cause.view());
        thread.context.refusal = refusal;
    }
    return helped;
}

// `asking` may stand on the budget in a way that can't be seen.
void reclaim_under(Budget& budget, const Pool* asking, bool thorough) {
    if (thorough) {
        held_ranges::poll_all();
    }
    const uint64_t now = changes.load();
    if (budget.searched_at[thorough] == now) {
        return;
    }
    const InClientCode no_nested_attempts;
    for_each_pool([&](Pool& pool) {
        if (pool.may_have_unused(thorough) &&
            (&pool == asking || pool.provider().draws_on(budget))) {
            pool.reclaim({Reclaim::ForBudget, thorough});
        }
    });
    budget.searched_at[thorough] = now;
}

bool callback_wants_retry(Budget& budget, size_t missing) {
    const InClientCode no_nested_attempts;
    const Budget::Callback callback = budget.callback();
    return callback.function != nullptr && callback.function(callback.context, missing) != 0;
}

bool retry_under_budgets(Pool* pool, FunctionRef<bool()> attempt, bool thorough) {
    CallContext& context = peek_thread().context;
    BudgetRef budget = Budget::with_id(context.refusal.budget);
    for (unsigned retries = 0; budget; ++retries) {
        reclaim_under(*budget, pool, thorough);
        context.refusal = {};
        const bool passed = attempt();
        const auto refusal = std::exchange(context.refusal, {});
        if (passed || refusal.budget == 0) {
            return passed;
        }
        if (refusal.budget != budget->id() && retries < kMostRetries) {
            budget = Budget::with_id(refusal.budget);
        } else if (retries == kMostRetries || !callback_wants_retry(*budget, refusal.missing)) {
            context.refusal = {};
            fail(kOutOfMemory,
                 "the request would pass the budget of %zu bytes by %zu; free some or raise the "
                 "limit",
                 budget->count_refusal(), refusal.missing);
            return false;
        }
    }
    return false;
}

} // namespace

void note_reclaimable() {
    changes.fetch_add(1);
}

bool reclaim_and_retry(Pool* pool, FunctionRef<bool()> attempt) {
    ThreadState& thread = peek_thread();
    const bool thorough = may_be_thorough(thread);
    const uint64_t began_ms = thorough ? os::monotonic_milliseconds() : 0;
    // What fences and caches yield is tried first: once returned, a provider may not serve it
    // again.
    for (const auto level : {Reclaim::WithinPool, Reclaim::ToProvider}) {
        if (pool != nullptr && (pool->may_have_unused(thorough) || held_ranges::any()) &&
            keeping_the_cause([&] {
                return pool->reclaim({level, thorough});
            }) &&
            attempt()) {
            return true;
        }
    }
    if (thread.context.refusal.budget != 0 && !thread.context.in_client_code &&
        retry_under_budgets(pool, attempt, thorough)) {
        return true;
    }
    if (thorough) {
        count_thorough_refusal(thread, began_ms);
    }
    return false;
}

umf_result_t set_budget_limit(Budget& budget, size_t limit) {
    if (!budget.try_set_limit(limit) && !call_context().in_client_code) {
        reclaim_under(budget, nullptr, true);
    }
    return budget.try_set_limit(limit)
               ? kOk
               : fail(kOutOfResources, "%zu bytes are in use, more than the new limit of %zu",
                      budget.stats().used, limit);
}

} // namespace umf
