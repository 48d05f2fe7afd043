// The life of a block, the same wherever it is kept.
#pragma once

#include "utils/range.hpp"
#include "utils/result.hpp"

namespace umf::heap {

// Only a block that is exactly Live may take the fast path of free. Withdrawn ones have been freed
// by their owner, but are not yet fit for reuse.
enum class BlockStatus : uint8_t { Free, Live, Exported, Withdrawn };

// Withdraw needs the block's start; the others take any address in it.
enum class Access { Inspect, Export, Withdraw };

struct Block {
    Range range;
    // For whatever keeps the block, to find it again.
    void* record = nullptr;
    bool in_slab = false;
    // Before the access.
    BlockStatus status = BlockStatus::Free;
    // It is neither a slab's nor a large block, but kept by ClaimedBlocks.
    bool among_claims = false;
};

inline size_t alignment_of(uintptr_t address) {
    return address & (~address + 1);
}

inline bool is_live(BlockStatus status) {
    return status == BlockStatus::Live || status == BlockStatus::Exported;
}

UMF_COLD inline umf_result_t fail_not_live(uintptr_t address, Access access) {
    return fail(kInvalidArgument, "%p %s no live block of this pool", pointer_to(address),
                access == Access::Withdraw ? "starts" : "is in");
}

// Checks an access, and gives the status that follows it.
inline Result<BlockStatus> status_after(const Block& block, uintptr_t address, Access access) {
    const bool starts = address == block.range.base;
    if (!is_live(block.status) ||
        !(starts || (access != Access::Withdraw && block.range.contains(address)))) {
        return fail_not_live(address, access);
    }
    if (access == Access::Inspect) {
        return block.status;
    }
    return access == Access::Export ? BlockStatus::Exported : BlockStatus::Withdrawn;
}

} // namespace umf::heap
