// The ranges of a store that one jemalloc arena has.
//
// jemalloc joins an extent that it has split off with whatever free extent ends where it starts,
// taking for granted that both are of one arena. So the page before such an extent stays with it,
// where no other arena can get it.
#pragma once

#include "heap/arena.hpp"

namespace umf::jemalloc {

class Loans : Pinned {
public:
    ~Loans() { forget(); }

    Result<uintptr_t> lend(heap::Arena& store, size_t size, size_t alignment);

    // For any whole pages of one loan. After a failure they stay taken until the store's end.
    umf_result_t take_back(heap::Arena& store, Range part);

    void forget() { loans_.delete_all(); }

private:
    // Its range is one range of the store.
    struct Loan : TreeNode, metadata::Object {
        // A page above the range's base if that page only keeps other arenas away.
        uintptr_t first_lent = 0;
    };

    Mutex mutex_;
    AddressTree<Loan> loans_;
};

} // namespace umf::jemalloc
