#pragma once

#include "core/provider.hpp"
#include "heap/large_blocks.hpp"
#include "utils/address_tree.hpp"

namespace umf::heap {

// Blocks that are each one allocation from the provider.
class DirectBlocks : public LargeBlocks, Pinned {
public:
    explicit DirectBlocks(Provider& provider) : provider_(provider) {}

    // NULL if that is what the provider gave.
    Result<void*> allocate(size_t size, size_t alignment);

    Result<Block> access(uintptr_t address, Access access) override;
    void restore(const Block& block) override;
    umf_result_t release(const Block& block) override;
    PoolUsage usage() override;
    void for_each_live_block(FunctionRef<void(Range)> visit) override;
    uintptr_t any_address() override;
    umf_result_t finish() override;

protected:
    // For blocks that come from the provider by way of another allocator.
    virtual umf_result_t obtain(size_t size, size_t alignment, void** block) {
        return provider_.alloc(size, alignment, block);
    }
    virtual umf_result_t give_back(Range block) {
        return provider_.free(block.pointer(), block.size);
    }

private:
    struct Record : TreeNode, metadata::Object {
        BlockStatus status = BlockStatus::Live;
    };

    void enter(Owned<Record> record);

    Provider& provider_;
    Mutex mutex_;
    AddressTree<Record> records_;
    size_t count_ = 0;
    size_t bytes_ = 0;
};

} // namespace umf::heap
