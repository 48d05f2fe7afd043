#pragma once

#include "core/provider.hpp"
#include "heap/large_blocks.hpp"
#include "utils/address_tree.hpp"

namespace umf::heap {

// Blocks that are each one allocation from the provider.
class DirectBlocks final : public LargeBlocks, Pinned {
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
