// A cap on bytes that providers share.
#pragma once

#include "core/registry.hpp"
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
    void count_refusal();

    bool try_set_limit(size_t limit);
    void set_callback(Callback callback);
    Callback callback();
    umfx_budget_stats_t stats();

    // Never 0, and never reused.
    uint64_t id() const { return id_; }
    // Empty unless it was made with one.
    const Text<Listed::kLongestName>& name() const { return name_; }

private:
    friend ReleaseBudget;
    struct All;

    Mutex mutex_;
    umfx_budget_stats_t stats_{};
    Callback callback_;
    uint64_t id_ = 0;
    Text<Listed::kLongestName> name_;
    // These are guarded by the list's mutex. Being findable counts as a reference.
    bool findable_ = false;
    size_t references_ = 0;
    Link<Budget> link_;
};

} // namespace umf
