// What happens when an allocation is refused: the one ladder that every pool and provider climbs.
#pragma once

#include "core/budget.hpp"

namespace umf {

// For after `attempt` has failed, for `pool`, or with NULL for a provider's own caller. Reclaims
// one level after another, then from every pool under a budget that refused, then asks that
// budget's callback; and repeats `attempt` after each step that helped. True once it has passed.
UMF_COLD bool reclaim_and_retry(Pool* pool, FunctionRef<bool()> attempt);

// Reclaims from pools if the new limit needs it.
umf_result_t set_budget_limit(Budget& budget, size_t limit);

// Tells budgets that some pool may have something new to give back.
void note_reclaimable();

} // namespace umf
