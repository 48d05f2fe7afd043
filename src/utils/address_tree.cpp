#include "utils/address_tree.hpp"

#include "utils/hash.hpp"

namespace umf::treap {
namespace {

// A hash of the node's own address serves as its random priority, and needs no storage.
uint64_t priority(const TreeNode* node) {
    return (address_of(node) >> 4) * kGoldenRatio;
}

TreeNode*& link_to(TreeNode*& root, const TreeNode& node) {
    return node.parent == nullptr ? root : node.parent->children[node.parent->children[1] == &node];
}

void rotate_up(TreeNode*& root, TreeNode& node) {
    TreeNode& parent = *node.parent;
    const bool right = parent.children[1] == &node;
    link_to(root, parent) = &node;
    node.parent = parent.parent;
    TreeNode* inner = node.children[!right];
    parent.children[right] = inner;
    if (inner != nullptr) {
        inner->parent = &parent;
    }
    node.children[!right] = &parent;
    parent.parent = &node;
}

} // namespace

TreeNode* outermost(TreeNode* node, bool right) {
    while (node != nullptr && node->children[right] != nullptr) {
        node = node->children[right];
    }
    return node;
}

TreeNode* neighbour(const TreeNode& node, bool right) {
    if (node.children[right] != nullptr) {
        return outermost(node.children[right], !right);
    }
    const TreeNode* child = &node;
    while (child->parent != nullptr && child->parent->children[right] == child) {
        child = child->parent;
    }
    return child->parent;
}

void insert_after(TreeNode*& root, TreeNode* previous, TreeNode& node) {
    node.children[0] = node.children[1] = nullptr;
    const bool as_right_child = previous != nullptr && previous->children[1] == nullptr;
    node.parent =
        as_right_child ? previous : outermost(previous ? previous->children[1] : root, false);
    (node.parent ? node.parent->children[as_right_child] : root) = &node;
    while (node.parent != nullptr && priority(&node) > priority(node.parent)) {
        rotate_up(root, node);
    }
}

void remove(TreeNode*& root, TreeNode& node) {
    while (node.children[0] != nullptr && node.children[1] != nullptr) {
        rotate_up(root, *node.children[priority(node.children[1]) > priority(node.children[0])]);
    }
    TreeNode* child = node.children[node.children[0] == nullptr];
    link_to(root, node) = child;
    if (child != nullptr) {
        child->parent = node.parent;
    }
}

} // namespace umf::treap
