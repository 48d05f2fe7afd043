// A cap on bytes that providers share.
#pragma once

#include "core/registry.hpp"
#include "core/shortage.hpp"
#include "utils/metadata.hpp"

#include <umf/ext/budget.h>

struct umfx_budget_t {};

namespace umf {

class Budget;

struct ReleaseBudget {
    void operator()(Budget* budget) const;
};

// One counted reference.
using BudgetRef = std::unique_ptr<Budget, ReleaseBudget>;

// Thread-safe. What is used never exceeds the limit.
class Budget : public umfx_budget_t, public metadata::Object, Pinned {
public:
    static constexpr size_t kMostNamed = 1024;

    struct Callback {
        umfx_budget_callback_t function = nullptr;
        void* context = nullptr;
    };

    static Result<BudgetRef> create(size_t limit);

    // Gives the budget of that name, made with the limit if there is none.
    static Result<BudgetRef> provide(std::string_view name, size_t limit);
    static Result<BudgetRef> find(std::string_view name);

    // Empty if that budget is gone.
    static BudgetRef with_id(uint64_t id);

    // For the library's teardown.
    static void forget_names();

    static Budget* from(umfx_budget_handle_t handle) { return static_cast<Budget*>(handle); }

    BudgetRef share();

    // Gives 0 after charging, and otherwise the bytes that are missing.
    size_t try_charge(size_t bytes);
    void credit(size_t bytes);

    // A charge shows in the peak only once its allocation has succeeded.
    void update_peak();
    // Gives the limit.
    size_t count_refusal();

    // A client's provider may wrap one of this budget's. It collects the marks of the budgets that
    // its allocations are charged to, which misses a provider that joins with wrapped memory.
    uint64_t mark() const { return uint64_t{1} << key % 64; }
    void note_joined(bool may_be_wrapped);
    bool may_have_unmarked_wrappers() const { return unmarked_wrappers_; }

    // The count of note_reclaimable() as of which its pools had nothing for a quick search to find,
    // and for a thorough one.
    std::atomic<uint64_t> searched_at[2] = {};

    bool try_set_limit(size_t limit);
    void set_callback(Callback callback);
    Callback callback();
    umfx_budget_stats_t stats();

    // Never 0, and never reused.
    uint64_t id() const { return key; }
    // Empty unless it was made with one.
    const Text<Registered::kLongestName>& name() const { return name_; }

private:
    friend ReleaseBudget;
    struct All;

    Mutex mutex_;
    umfx_budget_stats_t stats_ UMF_GUARDED_BY(mutex_) = {};
    Callback callback_ UMF_GUARDED_BY(mutex_);
    Shortage shortage_;
    std::atomic<bool> unmarked_wrappers_{false};
    Text<Registered::kLongestName> name_;
    // These are guarded by the mutex of all budgets.
    size_t references_ = 0;
    Link<Budget> link_;

public:
    // For the table by id.
    uint64_t key = 0;
    Budget* next_in_bucket = nullptr;
};

} // namespace umf
