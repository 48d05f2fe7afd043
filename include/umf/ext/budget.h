/** @file
 *  Budgets: a hard cap on the bytes that one or several providers have given out.
 *
 *  When an allocation meets the cap, the pools of the budget's providers drain their caches,
 *  collect their deferred frees and trim. Then the callback, if any, may free something and ask
 *  for a retry. Only then does the allocation fail, with OUT_OF_HOST_MEMORY. */
#ifndef UMFX_BUDGET_H
#define UMFX_BUDGET_H

#include <umf/memory_provider.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A reference to a budget. */
typedef struct umfx_budget_t* umfx_budget_handle_t;

/** The state of a budget. Bytes count as they were asked of a provider, with no rounding. */
typedef struct umfx_budget_stats_t {
    size_t limit;    /**< The cap. */
    size_t used;     /**< Given out now; never above `limit`. */
    size_t peak;     /**< The most that `used` has been. */
    size_t refusals; /**< Allocations that failed at the cap, after every retry. */
} umfx_budget_stats_t;

/** The last resort of an allocation at the cap. It runs on the allocating thread with no lock
 *  held, so on several threads at once. It may call the library, but not destroy the pool or
 *  provider that is allocating; its own allocations get no second chance. `missing` is the number
 *  of bytes by which the request passes the cap. A result other than 0 asks for a retry, which
 *  one allocation gets at most 1,024 times. */
typedef int (*umfx_budget_callback_t)(void* context, size_t missing);

/** Creates a budget. Thread-safe.
 *  @param limit the cap in bytes
 *  @param budget receives a reference, for umfxBudgetRelease()
 *  @return success; INVALID_ARGUMENT for NULL; OUT_OF_HOST_MEMORY */
umf_result_t umfxBudgetCreate(size_t limit, umfx_budget_handle_t* budget);

/** Finds a budget that was made by setting `umf.budget.NAME.limit`. Thread-safe.
 *  @param name its name
 *  @param budget receives a reference, for umfxBudgetRelease()
 *  @return success; INVALID_ARGUMENT for NULL or an unknown name */
umf_result_t umfxBudgetFind(const char* name, umfx_budget_handle_t* budget);

/** Gives up a reference. The budget lasts for as long as a provider is under it. Thread-safe.
 *  @param budget a reference, or NULL
 *  @return success */
umf_result_t umfxBudgetRelease(umfx_budget_handle_t budget);

/** Changes the cap, trimming pools if that is needed to get under it. Thread-safe.
 *  @param budget any budget
 *  @param limit the new cap in bytes
 *  @return success; INVALID_ARGUMENT for NULL; OUT_OF_RESOURCES, with the cap unchanged, if more
 *  than `limit` is still in use */
umf_result_t umfxBudgetSetLimit(umfx_budget_handle_t budget, size_t limit);

/** Sets or removes the callback. Thread-safe; allocations that are under way may still call the
 *  previous one.
 *  @param budget any budget
 *  @param callback NULL for none
 *  @param context passed to the callback
 *  @return success; INVALID_ARGUMENT for a NULL budget */
umf_result_t umfxBudgetSetCallback(umfx_budget_handle_t budget, umfx_budget_callback_t callback,
                                   void* context);

/** Reads the state of a budget at one instant. Thread-safe.
 *  @param budget any budget
 *  @param stats receives the state
 *  @return success; INVALID_ARGUMENT for NULL */
umf_result_t umfxBudgetGetStats(umfx_budget_handle_t budget, umfx_budget_stats_t* stats);

/** Puts a provider, built-in or custom, under a budget. What it has given out already moves with
 *  it, and out of any earlier budget. Thread-safe.
 *  @param provider any provider; it takes a reference of its own
 *  @param budget NULL for no budget
 *  @return success; INVALID_ARGUMENT for a NULL provider; OUT_OF_RESOURCES, with nothing changed,
 *  if what it has given out does not fit; OUT_OF_HOST_MEMORY */
umf_result_t umfxMemoryProviderSetBudget(umf_memory_provider_handle_t provider,
                                         umfx_budget_handle_t budget);

#ifdef __cplusplus
}
#endif

#endif
