#pragma once

#include "heap/large_blocks.hpp"
#include "utils/address_tree.hpp"

namespace umf::heap {

// Blocks that are each one allocation from the provider.
class DirectBlocks : public LargeBlocks, Pinned {
public:
    explicit DirectBlocks(Regions& regions) : regions_(regions) {}

    // NULL if that is what the provider gave.
    Result<void*> allocate(size_t size, size_t alignment);

    Result<Block> access(uintptr_t address, Access access) override;
    void restore(const Block& block) override;
    umf_result_t release(const Block& block) override;
    PoolUsage usage() override;
    void for_each_live_block(FunctionRef<void(Range)> visit) override;
    umf_result_t finish() override UMF_UNCHECKED_LOCKS;

protected:
    // For blocks that come from the provider by way of another allocator.
    virtual umf_result_t obtain(size_t size, size_t alignment, void** block) {
        return regions_.alloc(size, alignment, block);
    }
    virtual umf_result_t give_back(Range block) {
        return regions_.free(block.pointer(), block.size);
    }

private:
    struct Record : TreeNode, metadata::Object {
        BlockStatus status = BlockStatus::Live;
    };

    void enter(Owned<Record> record);

    Regions& regions_;
    Mutex mutex_;
    AddressTree<Record> records_ UMF_GUARDED_BY(mutex_);
    size_t count_ UMF_GUARDED_BY(mutex_) = 0;
    size_t bytes_ UMF_GUARDED_BY(mutex_) = 0;
    LiveBytes::Share live_ UMF_GUARDED_BY(mutex_);
};

} // namespace umf::heap
