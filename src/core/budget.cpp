#include "core/budget.hpp"

#include "core/reclaim.hpp"
#include "utils/escape.hpp"
#include "utils/hash_table.hpp"

namespace umf {

// Methods are called with the lock held.
struct Budget::All {
    static BudgetRef reference(Budget& budget) {
        ++budget.references_;
        return BudgetRef(&budget);
    }

    static void release(Budget& budget) {
        if (--budget.references_ == 0) {
            by_id->remove(budget);
            delete &budget;
        }
    }

    static Result<BudgetRef> add(size_t limit) {
        auto made = make<Budget>();
        UMF_TRY(made);
        Budget& budget = *made->release();
        budget.try_set_limit(limit);
        budget.key = ++last_id;
        by_id->insert(budget);
        return reference(budget);
    }

    static Budget* named(std::string_view name) {
        for (Budget& budget : findable) {
            if (budget.name_.view() == name) {
                return &budget;
            }
        }
        return nullptr;
    }

    static constinit inline Mutex mutex;
    static constinit inline Immortal<HashTable<Budget, uint64_t>> by_id;
    // Being listed here counts as a reference.
    static constinit inline List<Budget, &Budget::link_> findable;
    static constinit inline uint64_t last_id = 0;
    static constinit inline size_t named_count = 0;
};

void ReleaseBudget::operator()(Budget* budget) const {
    const Lock lock(Budget::All::mutex);
    Budget::All::release(*budget);
}

Result<BudgetRef> Budget::create(size_t limit) {
    const Lock lock(All::mutex);
    return All::add(limit);
}

Result<BudgetRef> Budget::provide(std::string_view name, size_t limit) {
    if (!Registered::is_plain(name)) {
        return fail(kInvalidArgument, "a budget's name has 1 to %zu letters, digits, _ and -",
                    Registered::kLongestName);
    }
    const Lock lock(All::mutex);
    if (Budget* existing = All::named(name)) {
        return All::reference(*existing);
    }
    if (All::named_count == kMostNamed) {
        return fail(kOutOfResources, "there are %zu named budgets already", kMostNamed);
    }
    auto made = All::add(limit);
    UMF_TRY(made);
    Budget& budget = **made;
    budget.name_.assign(name);
    All::findable.push_back(budget);
    ++budget.references_;
    ++All::named_count;
    return made;
}

Result<BudgetRef> Budget::find(std::string_view name) {
    const Lock lock(All::mutex);
    if (Budget* budget = All::named(name)) {
        return All::reference(*budget);
    }
    return fail(kInvalidArgument, "no budget is named \"%s\"; set umf.budget.NAME.limit first",
                escaped<80>(name).c_str());
}

BudgetRef Budget::with_id(uint64_t id) {
    const Lock lock(All::mutex);
    Budget* budget = All::by_id->find(id);
    return budget != nullptr ? All::reference(*budget) : nullptr;
}

void Budget::forget_names() {
    const Lock lock(All::mutex);
    while (Budget* budget = All::findable.pop_front()) {
        All::release(*budget);
    }
    All::named_count = 0;
}

BudgetRef Budget::share() {
    const Lock lock(All::mutex);
    return All::reference(*this);
}

size_t Budget::try_charge(size_t bytes) {
    const Lock lock(mutex_);
    const size_t room = stats_.limit - stats_.used;
    if (bytes > room) {
        shortage_.begin();
        return bytes - room;
    }
    stats_.used += bytes;
    return 0;
}

void Budget::credit(size_t bytes) {
    const Lock lock(mutex_);
    stats_.used -= bytes;
    shortage_.ease();
}

void Budget::update_peak() {
    const Lock lock(mutex_);
    stats_.peak = std::max(stats_.peak, stats_.used);
}

void Budget::note_joined(bool may_be_wrapped) {
    if (may_be_wrapped) {
        unmarked_wrappers_ = true;
    }
    note_reclaimable();
}

size_t Budget::count_refusal() {
    const Lock lock(mutex_);
    ++stats_.refusals;
    return stats_.limit;
}

bool Budget::try_set_limit(size_t limit) {
    const Lock lock(mutex_);
    if (stats_.used > limit) {
        return false;
    }
    stats_.limit = limit;
    shortage_.ease();
    return true;
}

void Budget::set_callback(Callback callback) {
    const Lock lock(mutex_);
    callback_ = callback;
}

Budget::Callback Budget::callback() {
    const Lock lock(mutex_);
    return callback_;
}

umfx_budget_stats_t Budget::stats() {
    const Lock lock(mutex_);
    return stats_;
}

} // namespace umf
