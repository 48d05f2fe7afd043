#include "core/ledger.hpp"

#include "core/call_context.hpp"

namespace umf {

Ledger::~Ledger() {
    credit(charged_);
    entries_.delete_all();
}

umf_result_t Ledger::charge(size_t size) {
    ThreadState& thread = peek_thread();
    serves_clients_ |= thread.context.in_client_code;
    if (!budget_) {
        charged_ += size;
        return kOk;
    }
    const size_t missing = budget_->try_charge(size);
    charged_ += missing == 0 ? size : 0;
    if (has_state(thread)) {
        thread.context.budgets_charged |= budget_->mark();
        thread.context.refusal = {missing != 0 ? budget_->id() : 0, missing};
    }
    return missing == 0 ? kOk : refuse(kOutOfMemory, "a budget is full");
}

void Ledger::credit(size_t size) {
    charged_ -= size;
    if (budget_) {
        budget_->credit(size);
    }
}

void Ledger::list(Entry& entry) {
    entries_.insert(entry);
    given_out_.store(given_out() + entry.range.size, std::memory_order_relaxed);
    peak_.store(std::max(peak(), given_out()), std::memory_order_relaxed);
}

Owned<Ledger::Entry> Ledger::unlist(Entry& entry) {
    entries_.remove(entry);
    given_out_.store(given_out() - entry.range.size, std::memory_order_relaxed);
    return Owned<Entry>(&entry);
}

umf_result_t Ledger::alloc(size_t size, void* const* out, Call call) {
    // The thread's state is made before the lock is taken: the system may call malloc for it.
    this_thread();
    auto entry = make<Entry>();
    UMF_TRY(entry);
    const Lock lock(mutex_);
    UMF_TRY(charge(size));
    umf_result_t result = kOk;
    {
        const Unlock unlocked(mutex_);
        result = call();
    }
    if (result != kOk || *out == nullptr || size == 0) {
        shortage_.begin();
        credit(size);
        return result;
    }
    (*entry)->range = {address_of(*out), size};
    // What the provider hands out again was freed, whatever size that free named.
    while (Entry* stale = entries_.overlapping((*entry)->range)) {
        credit(unlist(*stale)->range.size);
    }
    list(*entry->release());
    if (budget_) {
        budget_->update_peak();
    }
    return kOk;
}

// The entry goes first: once freed, its address may at once be another thread's.
umf_result_t Ledger::free(void* pointer, size_t size, Call call) {
    const uintptr_t address = address_of(pointer);
    const uint32_t kept_before = call_context().frees_kept;
    const Lock lock(mutex_);
    const Entry* whole = entries_.containing(address);
    const Range bounds = whole != nullptr ? whole->range : Range{address, 0};
    const uintptr_t end = address + std::min(size != 0 ? size : SIZE_MAX, bounds.end() - address);
    Owned<Entry> part;
    if (whole != nullptr) {
        UMF_TRY(cut_at(address));
        UMF_TRY(cut_at(end));
        part = unlist(*entries_.containing(address));
    }
    umf_result_t result = kOk;
    {
        const Unlock unlocked(mutex_);
        result = call();
    }
    if (result == kOk || !part) {
        shortage_.ease();
        credit(result == kOk && call_context().frees_kept == kept_before ? end - address : 0);
        return result;
    }
    list(*part.release());
    for (const uintptr_t cut : {address, end}) {
        if (cut != bounds.base && cut != bounds.end()) {
            join_at(cut);
        }
    }
    return result;
}

umf_result_t Ledger::cut_at(uintptr_t address) {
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

void Ledger::join_at(uintptr_t address) {
    Entry* lower = entries_.containing(address - 1);
    Entry* upper = entries_.starting_at(address);
    if (lower != nullptr && upper != nullptr) {
        entries_.remove(*upper);
        lower->range.size += Owned<Entry>(upper)->range.size;
    }
}

void Ledger::note_split(uintptr_t address) {
    const Lock lock(mutex_);
    report_cleanup(cut_at(address));
}

void Ledger::note_merge(uintptr_t upper) {
    const Lock lock(mutex_);
    join_at(upper);
}

umf_result_t Ledger::set_budget(Budget* budget) {
    const Lock lock(mutex_);
    if (budget == budget_.get()) {
        return kOk;
    }
    if (budget != nullptr) {
        if (const size_t missing = budget->try_charge(charged_)) {
            return fail(kOutOfResources,
                        "the provider has given out %zu bytes, %zu more than the budget has room "
                        "for; free or trim first",
                        charged_, missing);
        }
        budget->update_peak();
        budget->note_joined(serves_clients_ && charged_ != 0);
    }
    if (budget_) {
        budget_->credit(charged_);
    }
    budget_ = budget != nullptr ? budget->share() : nullptr;
    return kOk;
}

BudgetRef Ledger::budget() {
    const Lock lock(mutex_);
    return budget_ ? budget_->share() : nullptr;
}

bool Ledger::contains(uintptr_t address) {
    const Lock lock(mutex_);
    return entries_.containing(address) != nullptr;
}

uintptr_t Ledger::first_address() {
    const Lock lock(mutex_);
    return entries_.empty() ? 0 : entries_.first()->range.base;
}

void Ledger::reset_peak() {
    const Lock lock(mutex_);
    peak_ = given_out();
}

} // namespace umf
