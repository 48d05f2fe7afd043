#include "core/api_calls.hpp"
#include "core/provider.hpp"
#include "core/reclaim.hpp"

#include <umf/ext/budget.h>

using namespace umf;

umf_result_t umfxBudgetCreate(size_t limit, umfx_budget_handle_t* budget) {
    if (budget == nullptr) {
        return fail_null();
    }
    api::ensure_initialized();
    return api::hand_out(Budget::create(limit), budget);
}

umf_result_t umfxBudgetFind(const char* name, umfx_budget_handle_t* budget) {
    return name && budget ? api::hand_out(Budget::find(name), budget) : fail_null();
}

umf_result_t umfxBudgetRelease(umfx_budget_handle_t budget) {
    const BudgetRef released(Budget::from(budget));
    return kOk;
}

umf_result_t umfxBudgetSetLimit(umfx_budget_handle_t budget, size_t limit) {
    return budget ? set_budget_limit(*Budget::from(budget), limit) : fail_null();
}

umf_result_t umfxBudgetSetCallback(umfx_budget_handle_t budget, umfx_budget_callback_t callback,
                                   void* context) {
    if (budget == nullptr) {
        return fail_null();
    }
    Budget::from(budget)->set_callback({callback, context});
    return kOk;
}

umf_result_t umfxBudgetGetStats(umfx_budget_handle_t budget, umfx_budget_stats_t* stats) {
    return budget && stats ? Result(Budget::from(budget)->stats()).store(stats) : fail_null();
}

umf_result_t umfxMemoryProviderSetBudget(umf_memory_provider_handle_t provider,
                                         umfx_budget_handle_t budget) {
    return provider ? Provider::from(provider)->ledger().set_budget(Budget::from(budget))
                    : fail_null();
}
