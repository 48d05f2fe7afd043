#include "pool/jemalloc/loans.hpp"

#include "utils/os/memory.hpp"

namespace umf::jemalloc {

Result<uintptr_t> Loans::lend(heap::Arena& store, size_t size, size_t alignment) {
    auto loan = make<Loan>();
    UMF_TRY(loan);
    auto base = store.acquire_range(size, alignment);
    UMF_TRY(base);
    (*loan)->range = {*base, size};
    (*loan)->first_lent = *base;
    const Lock lock(mutex_);
    loans_.insert(*loan->release());
    return base;
}

umf_result_t Loans::take_back(heap::Arena& store, Range part) {
    const Lock lock(mutex_);
    Loan& loan = *loans_.containing(part.base);
    const uintptr_t base = loan.range.base;
    if (part.end() != loan.range.end()) {
        const uintptr_t kept = part.end() - os::page_size();
        if (kept == base) {
            loan.first_lent = part.end();
            return kOk;
        }
        auto upper = make<Loan>();
        UMF_TRY(upper);
        UMF_TRY(store.divide_range(base, kept - base));
        (*upper)->range = {kept, loan.range.end() - kept};
        (*upper)->first_lent = part.end();
        loan.range.size = kept - base;
        loans_.insert_after(&loan, *upper->release());
    }
    const uintptr_t start = part.base == loan.first_lent ? base : part.base;
    const Range freed{start, loan.range.end() - start};
    if (freed.size == 0) {
        return kOk;
    }
    if (start == base) {
        loans_.remove(loan);
        delete &loan;
    } else {
        UMF_TRY(store.divide_range(base, start - base));
        loan.range.size = start - base;
    }
    const Unlock unlocked(mutex_);
    store.release_slab(freed);
    return kOk;
}

} // namespace umf::jemalloc
