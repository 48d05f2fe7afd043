#pragma once

#include "core/budget.hpp"
#include "utils/address_tree.hpp"

namespace umf {

// What one provider has given out. Budgets, statistics and the leak report all read this. It lists
// each allocation, so that a free with no size, or of a foreign address, can't falsify it.
// Thread-safe; the provider is called with no lock held.
class Ledger : Pinned {
public:
    using Call = FunctionRef<umf_result_t()>;

    ~Ledger();

    // `call` leaves its result in `*out`. A refusal by the budget goes into the CallContext.
    umf_result_t alloc(size_t size, void* const* out, Call call);

    // Bytes whose contents the provider kept stay charged to the budget.
    umf_result_t free(void* pointer, size_t size, Call call);

    // For what the provider has done already.
    void note_split(uintptr_t address);
    void note_merge(uintptr_t upper);

    // `budget` may be NULL. Fails, changing nothing, if what the provider has doesn't fit.
    umf_result_t set_budget(Budget* budget);
    BudgetRef budget();

    bool contains(uintptr_t address);
    // 0 if nothing is given out.
    uintptr_t first_address();

    size_t given_out() const { return given_out_.load(std::memory_order_relaxed); }
    size_t peak() const { return peak_.load(std::memory_order_relaxed); }
    void reset_peak();

private:
    struct Entry : TreeNode, metadata::Object {};

    umf_result_t charge(size_t size) UMF_REQUIRES(mutex_);
    void credit(size_t size) UMF_REQUIRES(mutex_);
    void list(Entry& entry) UMF_REQUIRES(mutex_);
    Owned<Entry> unlist(Entry& entry) UMF_REQUIRES(mutex_);
    umf_result_t cut_at(uintptr_t address) UMF_REQUIRES(mutex_);
    void join_at(uintptr_t address) UMF_REQUIRES(mutex_);

    Mutex mutex_;
    BudgetRef budget_ UMF_GUARDED_BY(mutex_);
    AddressTree<Entry> entries_ UMF_GUARDED_BY(mutex_);
    // The entries, the calls under way, and what the provider kept.
    size_t charged_ UMF_GUARDED_BY(mutex_) = 0;
    // A client's provider has asked it for memory, and may be wrapping it.
    bool serves_clients_ UMF_GUARDED_BY(mutex_) = false;
    Shortage shortage_;
    std::atomic<size_t> given_out_{0};
    std::atomic<size_t> peak_{0};
};

} // namespace umf
