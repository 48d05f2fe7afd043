#include "ipc/fork_holds.hpp"

#include "ipc/exporter.hpp"
#include "ipc/importer.hpp"
#include "utils/os/system.hpp"
#include "utils/os/thread.hpp"

namespace umf::ipc {
namespace {

struct HeldBlock : TreeNode, metadata::Object {
    uintptr_t opened = 0;
};

constinit Mutex mutex;
constinit Condition fork_ended;
constinit Immortal<Vector<Pool*>> pools UMF_GUARDED_BY(mutex);
// While it is set, the list of pools stays as it is, and `for_child` is the forking thread's.
constinit Busy forking UMF_GUARDED_BY(mutex);
constinit AddressTree<HeldBlock> for_child;
constinit AddressTree<HeldBlock> inherited UMF_GUARDED_BY(mutex);
constinit std::atomic<bool> has_inherited{false};
constinit std::atomic<bool> watching{false};

umf_result_t open_own(Pool& pool, Range block) {
    auto made = make<HeldBlock>();
    UMF_TRY(made);
    auto handle = export_block(pool, block.pointer());
    UMF_TRY(handle);
    auto opened = open_block({.pool = &pool}, handle->bytes, handle->size);
    delete_handle(handle->bytes);
    UMF_TRY(opened);
    (*made)->range = block;
    (*made)->opened = opened->base;
    for_child.insert(*made->release());
    return kOk;
}

// Exporting may wait for other threads, so this runs before the fork closes its gate.
void before_fork() UMF_UNCHECKED_LOCKS {
    const os::KeepLastError kept;
    {
        const Lock lock(mutex);
        while (forking) {
            fork_ended.wait(mutex);
        }
        forking.set();
    }
    for (Pool* pool : *pools) {
        Vector<Range> blocks;
        pool->block_keeper().for_each_live_block(
            [&](Range block) { report_cleanup(blocks.push_back(block)); });
        for (const Range block : blocks) {
            // Another thread may have freed it by now.
            const umf_result_t result = open_own(*pool, block);
            report_cleanup(result != kInvalidArgument ? result : kOk);
        }
    }
}

void after_fork_in_parent() {
    const os::KeepLastError kept;
    for (const HeldBlock& block : for_child) {
        report_cleanup(close_block(pointer_to(block.opened)));
    }
    for_child.delete_all();
    const Lock lock(mutex);
    forking.clear();
    fork_ended.notify_all();
}

void after_fork_in_child() {
    const Lock lock(mutex);
    pools->clear();
    for (HeldBlock& block : for_child) {
        for_child.remove(block);
        inherited.insert(block);
        has_inherited = true;
    }
}

const void* look_up(const void* pointer, bool forget) {
    if (!has_inherited.load(std::memory_order_relaxed)) [[likely]] {
        return nullptr;
    }
    const Lock lock(mutex);
    HeldBlock* block = inherited.containing(address_of(pointer));
    if (block == nullptr) {
        return nullptr;
    }
    const void* opened = pointer_to(block->opened + (address_of(pointer) - block->range.base));
    if (forget) {
        inherited.remove(*block);
        delete block;
    }
    return opened;
}

} // namespace

umf_result_t set_holds_at_fork(Pool& pool, bool wanted) {
    if (wanted) {
        size_t blob_size = 0;
        UMF_TRY(pool.provider().ipc_blob_size(&blob_size));
        UMF_TRY(pool.provider().check_not_parents());
        if (!pool.block_keeper().knows_blocks() || !pool.block_keeper().regions().tracked() ||
            pool.provider().traits().host_accessible == false) {
            return fail(kNotSupported, "only a built-in, tracked pool of host memory can give "
                                       "holds to forked children");
        }
        if (!watching.exchange(true)) {
            UMF_TRY(os::call_around_fork(before_fork, after_fork_in_parent, after_fork_in_child));
        }
    } else if (!watching) {
        return kOk;
    }
    const Lock lock(mutex);
    const auto place = [&]() UMF_UNCHECKED_LOCKS {
        return std::find(pools->begin(), pools->end(), &pool);
    };
    while (wanted == (place() == pools->end())) {
        if (forking) {
            fork_ended.wait(mutex);
        } else if (wanted) {
            UMF_TRY(pools->push_back(&pool));
        } else {
            pools->erase(place());
        }
    }
    return kOk;
}

const void* find_inherited(const void* pointer) {
    return look_up(pointer, false);
}

const void* take_inherited(const void* pointer) {
    return look_up(pointer, true);
}

} // namespace umf::ipc
