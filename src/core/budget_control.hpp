// The control leaves of budgets.
#pragma once

#include "core/ledger.hpp"
#include "ctl/query.hpp"

namespace umf {

// What follows umf.budget.
umf_result_t answer_for_named_budget(ctl::Query query);

// What follows `budget` in a provider's path.
umf_result_t answer_for_provider_budget(Ledger& ledger, const ctl::Query& query);

} // namespace umf
