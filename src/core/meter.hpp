// Counts the bytes that one provider has given out, and charges them to its budget.
#pragma once

#include "core/budget.hpp"
#include "utils/range.hpp"

namespace umf {

// Until it first has a budget it is one counter. From then on it also lists each allocation, so
// that a free with no size, or of an address that is not the provider's, can't falsify the budget.
// Thread-safe; the provider is called with no lock held.
class Meter : Pinned {
public:
    using Call = FunctionRef<umf_result_t()>;

    ~Meter();

    // Makes every meter list its allocations from its next one on, with or without a budget.
    static void list_always();

    // `call` leaves its result in `*out`.
    umf_result_t alloc(size_t size, void* const* out, Call call);
    umf_result_t free(void* pointer, size_t size, Call call);

    // For what the provider has done already.
    void note_split(void* pointer, size_t first);
    void note_merge(void* lower, void* upper);

    // `budget` may be NULL. Fails, changing nothing, if what is given out doesn't fit.
    umf_result_t set_budget(Budget* budget);
    BudgetRef budget();

    size_t given_out();

private:
    class Ledger;

    Ledger* ledger() const;
    Result<Ledger*> start_listing();
    void uncount(size_t size);

    // Twice the bytes, allocations under way included. Setting the lowest bit hands them over to
    // the ledger, so each allocation is counted on exactly one side.
    std::atomic<uint64_t> counter_{0};
    std::atomic<Ledger*> ledger_{nullptr};
};

} // namespace umf
