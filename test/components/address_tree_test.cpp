#include "utils/address_tree.hpp"
#include "utils/metadata.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace umf {
namespace {

struct Item : TreeNode, metadata::Object {};

size_t height(const TreeNode* node) {
    return node != nullptr ? 1 + std::max(height(node->children[0]), height(node->children[1])) : 0;
}

TEST(AddressTree, StaysShallowWhenMadeOfAnotherTreesMemory) {
    for (int round = 0; round < 3; ++round) {
        AddressTree<Item> tree;
        for (uintptr_t address = 0; address < 5000; ++address) {
            auto* item = new Item;
            item->range = {address, 1};
            tree.insert(*item);
        }
        const TreeNode* root = tree.first();
        while (root->parent != nullptr) {
            root = root->parent;
        }
        EXPECT_LT(height(root), 200U) << round;
        tree.delete_all();
        EXPECT_TRUE(tree.empty());
    }
}

} // namespace
} // namespace umf
