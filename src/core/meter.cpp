#include "core/meter.hpp"

#include "utils/address_tree.hpp"
#include "utils/thread_state.hpp"

namespace umf {
namespace {

constexpr uint64_t kHandedOver = 1;

constinit std::atomic<bool> always_lists{false};

// A request that no provider can grant must not overflow the counter while it is under way.
size_t countable(size_t size) {
    return std::min<uint64_t>(size, uint64_t{1} << 52);
}

size_t bytes_in(uint64_t counter) {
    return static_cast<size_t>(std::max<int64_t>(static_cast<int64_t>(counter), 0) / 2);
}

struct Entry : TreeNode, metadata::Object {};

} // namespace

class Meter::Ledger : public metadata::Object, Pinned {
public:
    ~Ledger() {
        credit(total_);
        entries_.delete_all();
    }

    umf_result_t alloc(size_t size, void* const* out, Call call) {
        auto entry = make<Entry>();
        UMF_TRY(entry);
        const Lock lock(mutex_);
        UMF_TRY(charge(size));
        const umf_result_t result = unlocked(call);
        if (result != kOk || *out == nullptr || size == 0) {
            credit(size);
            return result;
        }
        (*entry)->range = {address_of(*out), size};
        // What the provider hands out again was freed, whatever size that free named.
        while (Entry* stale = entries_.overlapping((*entry)->range)) {
            credit(take(*stale)->range.size);
        }
        entries_.insert(*entry->release());
        if (budget_) {
            budget_->update_peak();
        }
        return kOk;
    }

    // The entry goes first: once freed, its address may at once be another thread's.
    umf_result_t free(uintptr_t address, size_t size, Call call) {
        const Lock lock(mutex_);
        const Entry* whole = entries_.containing(address);
        if (whole == nullptr) {
            UMF_TRY(unlocked(call));
            credit_unlisted(size);
            return kOk;
        }
        const Range bounds = whole->range;
        const uintptr_t end =
            address + std::min(size != 0 ? size : SIZE_MAX, bounds.end() - address);
        UMF_TRY(cut_at(address));
        UMF_TRY(cut_at(end));
        Owned<Entry> part = take(*entries_.containing(address));
        const umf_result_t result = unlocked(call);
        if (result == kOk) {
            credit(part->range.size);
            return kOk;
        }
        entries_.insert(*part.release());
        if (end != bounds.end()) {
            join(address, end);
        }
        if (address != bounds.base) {
            join(bounds.base, address);
        }
        return result;
    }

    void split(uintptr_t address) {
        const Lock lock(mutex_);
        report_cleanup(cut_at(address));
    }

    void merge(uintptr_t lower, uintptr_t upper) {
        const Lock lock(mutex_);
        if (join(lower, upper)) {
            return;
        }
        for (const uintptr_t address : {lower, upper}) {
            if (Entry* entry = entries_.starting_at(address)) {
                unlisted_ += take(*entry)->range.size;
            }
        }
    }

    void forget_unlisted(size_t size) {
        const Lock lock(mutex_);
        credit_unlisted(size);
    }

    void take_over(std::atomic<uint64_t>& counter) {
        const Lock lock(mutex_);
        if (const uint64_t before = counter.fetch_or(kHandedOver); (before & kHandedOver) == 0) {
            total_ = unlisted_ = bytes_in(before);
        }
    }

    umf_result_t set_budget(Budget* budget) {
        const Lock lock(mutex_);
        if (budget == budget_.get()) {
            return kOk;
        }
        if (budget != nullptr) {
            if (const size_t missing = budget->try_charge(total_)) {
                return fail(kOutOfResources,
                            "the provider has given out %zu bytes, %zu more than the budget has "
                            "room for; free or trim first",
                            total_, missing);
            }
            budget->update_peak();
        }
        if (budget_) {
            budget_->credit(total_);
        }
        budget_ = budget != nullptr ? budget->share() : nullptr;
        return kOk;
    }

    BudgetRef budget() {
        const Lock lock(mutex_);
        return budget_ ? budget_->share() : nullptr;
    }

    size_t total() {
        const Lock lock(mutex_);
        return total_;
    }

private:
    umf_result_t unlocked(Call call) {
        const Unlock unlock(mutex_);
        return call();
    }

    umf_result_t charge(size_t size) {
        if (size > SIZE_MAX - total_) {
            return fail(kOutOfMemory, "%zu bytes are more than any memory", size);
        }
        const size_t missing = budget_ ? budget_->try_charge(size) : 0;
        if (missing == 0) {
            total_ += size;
            if (peek_thread().over_budget.budget != 0) {
                peek_thread().over_budget = {};
            }
            return kOk;
        }
        const uint64_t id = budget_->id();
        const size_t limit = budget_->stats().limit;
        // A thread's state may be made here, and the system may call malloc for that.
        const Unlock unlock(mutex_);
        if (ThreadState* thread = this_thread()) {
            thread->over_budget = {id, missing};
        }
        return fail(kOutOfMemory,
                    "%zu bytes would pass the budget of %zu by %zu; free some or raise the limit",
                    size, limit, missing);
    }

    void credit(size_t size) {
        total_ -= size;
        if (budget_) {
            budget_->credit(size);
        }
    }

    void credit_unlisted(size_t size) {
        size = std::min(size, unlisted_);
        unlisted_ -= size;
        credit(size);
    }

    Owned<Entry> take(Entry& entry) {
        entries_.remove(entry);
        return Owned<Entry>(&entry);
    }

    umf_result_t cut_at(uintptr_t address) {
        Entry* lower = entries_.containing(address);
        if (lower == nullptr || lower->range.base == address) {
            return kOk;
        }
        auto upper = make<Entry>();
        UMF_TRY(upper);
        (*upper)->range = {address, lower->range.end() - address};
        lower->range.size = address - lower->range.base;
        entries_.insert_after(lower, *upper->release());
        return kOk;
    }

    bool join(uintptr_t lower, uintptr_t upper) {
        Entry* low = entries_.starting_at(lower);
        Entry* high = entries_.starting_at(upper);
        if (low == nullptr || high == nullptr || low->range.end() != upper) {
            return false;
        }
        low->range.size += take(*high)->range.size;
        return true;
    }

    Mutex mutex_;
    BudgetRef budget_;
    AddressTree<Entry> entries_;
    // The entries, the allocations under way and the unlisted bytes: all that the budget is
    // charged.
    size_t total_ = 0;
    // Given out before the ledger began.
    size_t unlisted_ = 0;
};

Meter::~Meter() {
    delete ledger_.load();
}

void Meter::list_always() {
    always_lists = true;
}

Meter::Ledger* Meter::ledger() const {
    return (counter_.load() & kHandedOver) != 0 ? ledger_.load() : nullptr;
}

void Meter::uncount(size_t size) {
    if ((counter_.fetch_sub(2 * countable(size)) & kHandedOver) != 0) {
        ledger()->forget_unlisted(countable(size));
    }
}

umf_result_t Meter::alloc(size_t size, void* const* out, Call call) {
    if (always_lists && ledger() == nullptr) {
        UMF_TRY(start_listing());
    }
    if ((counter_.fetch_add(2 * countable(size)) & kHandedOver) != 0) {
        return ledger()->alloc(size, out, call);
    }
    const umf_result_t result = call();
    if (result != kOk || *out == nullptr) {
        uncount(size);
    }
    return result;
}

umf_result_t Meter::free(void* pointer, size_t size, Call call) {
    if (pointer == nullptr) {
        return call();
    }
    if (Ledger* listing = ledger()) {
        return listing->free(address_of(pointer), size, call);
    }
    UMF_TRY(call());
    uncount(size);
    return kOk;
}

void Meter::note_split(void* pointer, size_t first) {
    if (Ledger* listing = ledger()) {
        listing->split(address_of(pointer) + first);
    }
}

void Meter::note_merge(void* lower, void* upper) {
    if (Ledger* listing = ledger()) {
        listing->merge(address_of(lower), address_of(upper));
    }
}

Result<Meter::Ledger*> Meter::start_listing() {
    if (ledger_.load() == nullptr) {
        auto made = make<Ledger>();
        UMF_TRY(made);
        Ledger* mine = made->release();
        if (Ledger* none = nullptr; !ledger_.compare_exchange_strong(none, mine)) {
            delete mine;
        }
    }
    ledger_.load()->take_over(counter_);
    return ledger_.load();
}

umf_result_t Meter::set_budget(Budget* budget) {
    auto listing = start_listing();
    UMF_TRY(listing);
    return (*listing)->set_budget(budget);
}

BudgetRef Meter::budget() {
    Ledger* listing = ledger();
    return listing != nullptr ? listing->budget() : nullptr;
}

size_t Meter::given_out() {
    const uint64_t counter = counter_.load();
    return (counter & kHandedOver) != 0 ? ledger()->total() : bytes_in(counter);
}

} // namespace umf
