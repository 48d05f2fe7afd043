#include "heap/direct_blocks.hpp"

namespace umf::heap {

void DirectBlocks::enter(Owned<Record> record) {
    const Lock lock(mutex_);
    ++count_;
    bytes_ += record->range.size;
    live_.add(regions_.live_blocks, record->range.size);
    record->status = BlockStatus::Live;
    records_.insert(*record.release());
}

Result<void*> DirectBlocks::allocate(size_t size, size_t alignment) {
    auto record = make<Record>();
    UMF_TRY(record);
    void* block = nullptr;
    UMF_TRY(obtain(size, alignment, &block));
    if (block != nullptr) {
        (*record)->range = {address_of(block), size};
        enter(std::move(*record));
    }
    return block;
}

Result<Block> DirectBlocks::access(uintptr_t address, Access access) {
    const Lock lock(mutex_);
    Record* record = records_.at_or_before(address);
    if (record == nullptr) {
        return fail_not_live(address, access);
    }
    const Block block{record->range, record, false, record->status};
    UMF_TRY(status_after(block, address, access).store(&record->status));
    return block;
}

void DirectBlocks::restore(const Block& block) {
    const Lock lock(mutex_);
    static_cast<Record*>(block.record)->status = block.status;
}

umf_result_t DirectBlocks::release(const Block& block) {
    // The record goes first: once freed, the address may at once be another thread's.
    Owned<Record> record(static_cast<Record*>(block.record));
    {
        const Lock lock(mutex_);
        records_.remove(*record);
        --count_;
        bytes_ -= block.range.size;
        live_.subtract(regions_.live_blocks, block.range.size);
    }
    const umf_result_t result = give_back(block.range);
    if (result != kOk) {
        enter(std::move(record));
    }
    return result;
}

PoolUsage DirectBlocks::usage() {
    const Lock lock(mutex_);
    return {.live_blocks = count_, .live_bytes = bytes_};
}

void DirectBlocks::for_each_live_block(FunctionRef<void(Range)> visit) {
    const Lock lock(mutex_);
    for (const Record& record : records_) {
        if (is_live(record.status)) {
            visit(record.range);
        }
    }
}

umf_result_t DirectBlocks::finish() {
    umf_result_t result = kOk;
    for (const Record& record : records_) {
        keep_first_failure(result, give_back(record.range));
    }
    records_.delete_all();
    count_ = bytes_ = 0;
    return result;
}

} // namespace umf::heap
