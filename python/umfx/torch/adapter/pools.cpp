// PyTorch's private pools, for graphs and MemPool, are the private heaps of a device's pool.
#include "device.hpp"

#include <c10/core/DeviceGuard.h>

#include <algorithm>

namespace umf::torch {

void Device::add_custom(MempoolId_t id) {
    const Lock lock(mutex_);
    custom_.insert(heap_of(id));
}

void Device::remove_custom(MempoolId_t id) {
    const Lock lock(mutex_);
    custom_.erase(heap_of(id));
}

bool Device::is_custom(MempoolId_t id) {
    const Lock lock(mutex_);
    return custom_.count(heap_of(id)) != 0;
}

void Device::retain(MempoolId_t id) {
    const Lock lock(mutex_);
    start();
    check(umfxCUDAStreamPoolRetainHeap(pool_, heap_of(id)), "make a private pool");
}

void Device::release(MempoolId_t id) {
    {
        const Lock lock(mutex_);
        check(umfxCUDAStreamPoolReleaseHeap(pool_, heap_of(id)), "release a private pool");
    }
    if (use_count(id) == 0) {
        lend_when_full(id, false);
    }
}

int Device::use_count(MempoolId_t id) {
    const Lock lock(mutex_);
    umfx_cuda_private_heap_stats_t stats{};
    if (pool_ != nullptr) {
        check(umfxCUDAStreamPoolGetHeapStats(pool_, heap_of(id), &stats), "read a private pool");
    }
    return static_cast<int>(stats.retains);
}

void Device::begin_redirect(MempoolId_t id, Filter filter) {
    const Lock lock(mutex_);
    for (const auto& redirect : redirects_) {
        TORCH_CHECK(redirect.first != heap_of(id),
                    "beginAllocateToPool: already recording to mempool_id");
    }
    redirects_.emplace_back(heap_of(id), std::move(filter));
}

void Device::end_redirect(MempoolId_t id) {
    const Lock lock(mutex_);
    const size_t ended =
        std::erase_if(redirects_, [&](const auto& one) { return one.first == heap_of(id); });
    TORCH_CHECK(ended != 0, "endAllocatePool: not currently recording to mempool_id");
}

void Device::lend_when_full(MempoolId_t id, bool lends) {
    const Lock lock(mutex_);
    if (lends) {
        lenders_.insert(heap_of(id));
    } else {
        lenders_.erase(heap_of(id));
    }
}

Checkpoint Device::live_blocks_of(uint64_t heap) const {
    Checkpoint live;
    live.heap = heap;
    std::copy_if(blocks_.begin(), blocks_.end(), std::inserter(live.blocks, live.blocks.end()),
                 [&](const auto& one) { return one.second.heap == heap; });
    return live;
}

std::shared_ptr<Checkpoint> Device::checkpoint(MempoolId_t id) {
    const Lock lock(mutex_);
    return std::make_shared<Checkpoint>(live_blocks_of(heap_of(id)));
}

std::vector<void*> Device::restore(const Checkpoint& wanted) {
    const Lock lock(mutex_);
    std::vector<void*> freed;
    for (const auto& [pointer, block] : live_blocks_of(wanted.heap).blocks) {
        give_back(blocks_.find(pointer), nullptr);
        freed.push_back(pointer);
    }
    release_orphans(std::nullopt);
    const c10::DeviceGuard guard({c10::kCUDA, index_});
    C10_CUDA_CHECK(cudaDeviceSynchronize());
    for (const auto& [pointer, block] : wanted.blocks) {
        check(umfxCUDAStreamPoolMallocAt(pool_, wanted.heap, pointer, block.requested),
              "restore a checkpoint");
        add_block(pointer, block);
    }
    return freed;
}

} // namespace umf::torch
