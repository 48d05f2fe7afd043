// An ordered index of ranges by their base: a treap through a base class of its items, so that
// nothing in it can fail. It does not own the items, and does no locking.
#pragma once

#include "utils/list.hpp"
#include "utils/range.hpp"

#include <cstdint>

namespace umf {

struct TreeNode {
    // May be changed in place as long as the order among the nodes stays.
    Range range;
    TreeNode* children[2] = {};
    TreeNode* parent = nullptr;
};

namespace treap {

// Places `node` straight after `previous`, or first if that is NULL.
void insert_after(TreeNode*& root, TreeNode* previous, TreeNode& node);
void remove(TreeNode*& root, TreeNode& node);
TreeNode* outermost(TreeNode* node, bool right);
TreeNode* neighbour(const TreeNode& node, bool right);

} // namespace treap

template <class T>
class AddressTree {
public:
    bool empty() const { return root_ == nullptr; }
    T* first() const { return static_cast<T*>(treap::outermost(root_, false)); }
    auto begin() const { return Cursor<AddressTree, T>(first()); }
    auto end() const { return Cursor<AddressTree, T>(nullptr); }
    static T* next(const T& item) { return static_cast<T*>(treap::neighbour(item, true)); }
    static T* previous(const T& item) { return static_cast<T*>(treap::neighbour(item, false)); }

    // The last item that starts at or before the address.
    T* at_or_before(uintptr_t address) const {
        TreeNode* best = nullptr;
        for (TreeNode* node = root_; node != nullptr;) {
            const bool right = node->range.base <= address;
            best = right ? node : best;
            node = node->children[right];
        }
        return static_cast<T*>(best);
    }

    T* containing(uintptr_t address) const {
        T* item = at_or_before(address);
        return item != nullptr && item->range.contains(address) ? item : nullptr;
    }

    T* starting_at(uintptr_t address) const {
        T* item = at_or_before(address);
        return item != nullptr && item->range.base == address ? item : nullptr;
    }

    // Any one item that shares an address with a non-empty range.
    T* overlapping(Range range) const {
        T* item = at_or_before(range.last());
        return item != nullptr && item->range.last() >= range.base ? item : nullptr;
    }

    void insert(T& item) { insert_after(at_or_before(item.range.base), item); }
    void insert_after(T* previous, T& item) { treap::insert_after(root_, previous, item); }
    void remove(T& item) { treap::remove(root_, item); }

    // For a tree whose items were made with `new`. Priorities come from addresses, so items must
    // never be freed from the root down: the next tree to reuse them in order would be a list.
    void delete_all() {
        for (T& item : *this) {
            remove(item);
            delete &item;
        }
    }

private:
    TreeNode* root_ = nullptr;
};

} // namespace umf
