#include "ipc/exporter.hpp"

#include "ipc/pool_exports.hpp"

namespace umf::ipc {
namespace {

// A handle's allocation starts with its size, since the client can change the handle's own bytes.
constexpr size_t kHandlePrefix = 16;

void* allocate_handle(size_t size) {
    if (Range& spare = peek_thread().spare_handle; spare.size == size) [[likely]] {
        return std::exchange(spare, {}).pointer();
    }
    return metadata::allocate(size);
}

UMF_INLINE Result<NewHandle> write_handle(const ExportedBlock& block, uintptr_t address) {
    const Window& window = *block.window;
    auto handle = new_handle(block.header.length);
    UMF_TRY(handle);
    auto* header = new (handle->bytes) HandleHeader(block.header);
    std::memcpy(static_cast<void*>(header + 1), window.blob.data(), window.blob.size());
    header->offset = address - window.range.base;
    if (header->offset != block.header.offset) {
        header->header_checksum = header->expected_checksum();
    }
    return handle;
}

PoolExports* exports_of(Pool& pool) {
    return static_cast<PoolExports*>(pool.regions().exports.load(std::memory_order_acquire));
}

Result<PoolExports*> provide_exports(Pool& pool) {
    if (exports_of(pool) == nullptr) {
        const MemoryTraits& traits = pool.provider().traits();
        const size_t granule = pool.knows_blocks() ? traits.export_granule : 0;
        auto made = make<PoolExports>(granule, granule != 0 && traits.host_accessible == true);
        UMF_TRY(made);
        if (Exports* none = nullptr;
            pool.regions().exports.compare_exchange_strong(none, made->get())) {
            return made->release();
        }
    }
    return exports_of(pool);
}

Result<Owned<Window>> export_window(Provider& provider, Range range, size_t blob_size) {
    auto made = make<Window>(provider.real(), range);
    UMF_TRY(made);
    Window& window = **made;
    UMF_TRY(window.blob.start_with(blob_size));
    UMF_TRY(provider.get_ipc_blob(range.pointer(), range.size, window.blob.data()));
    window.exported_in = {};
    window.blob_checksum = checksum(window.blob.data(), blob_size);
    return made;
}

using UseRecord = FunctionRef<umf_result_t(PoolExports&, ExportedBlock&)>;

UMF_NOINLINE umf_result_t export_anew(Pool& pool, Range block, uintptr_t address, UseRecord use) {
    size_t blob_size = 0;
    UMF_TRY(pool.provider().ipc_blob_size(&blob_size));
    if (blob_size > HandleHeader::kLongestHandle - sizeof(HandleHeader)) {
        return fail(kInvalidArgument, "the provider's IPC data is too large: %zu bytes", blob_size);
    }
    UMF_TRY(pool.provider().check_not_parents());
    UMF_TRY(provide_table());
    auto provided = provide_exports(pool);
    UMF_TRY(provided);
    PoolExports& exports = **provided;
    return pool.regions().with_region(address, [&](Range region) {
        block = pool.knows_blocks() ? block : region;
        const Range bounds = exports.window_bounds(block, region);
        PoolExports::Ended ended;
        Owned<Window> made;
        const Lock lock(exports_mutex);
        UMF_TRY(export_table().refresh());
        ExportedBlock* record = exports.find(block.base);
        Window* window = record != nullptr && !exports.is_outdated(*record->window)
                             ? record->window
                             : exports.find_window(block, bounds);
        if (window == nullptr) {
            {
                const Unlock unlocked(exports_mutex);
                UMF_TRY(export_window(pool.provider(), bounds, blob_size).store(&made));
            }
            UMF_TRY(exports.add_window(made, ended).store(&window));
            record = exports.find(block.base);
        }
        if (record != nullptr) {
            PoolExports::renew(*record, *window, ended);
        } else {
            UMF_TRY(exports.add_block(block, *window, ended).store(&record));
        }
        return use(exports, *record);
    });
}

// `use` runs under the lock.
template <class Use>
UMF_INLINE umf_result_t with_record(Pool& handle, const void* pointer, Use use) {
    Pool& pool = handle.block_keeper();
    auto block = pool.find_block(pointer, true);
    UMF_TRY(block);
    block->size = std::max<size_t>(block->size, 1);
    if (PoolExports* exports = exports_of(pool)) [[likely]] {
        const Lock lock(exports_mutex);
        if (ExportedBlock* record = exports->find(block->base);
            record && record->checked_at == os::WatchedHandle::changes()) [[likely]] {
            return use(*exports, *record);
        }
    }
    return export_anew(pool, *block, address_of(pointer), use);
}

Source source_of(const ExportedBlock& block, Pool& pool, const void* pointer) {
    const Window& window = *block.window;
    Source source{block.header, {window.blob.data(), window.blob.size()}, &window.provider, &pool};
    source.header.offset = address_of(pointer) - window.range.base;
    return source;
}

UMF_INLINE void note_shared(ExportedBlock& block) UMF_REQUIRES(exports_mutex) {
    if (!block.shared) [[unlikely]] {
        block.shared = true;
        for (Loan& loan : block.loans) {
            loan.sole = false;
        }
    }
}

} // namespace

Result<NewHandle> export_block(Pool& pool, const void* pointer) {
    NewHandle handle;
    UMF_TRY(with_record(pool, pointer,
                        [&](PoolExports& /*exports*/, ExportedBlock& block) UMF_UNCHECKED_LOCKS {
                            note_shared(block);
                            return write_handle(block, address_of(pointer)).store(&handle);
                        }));
    return handle;
}

Result<Source> lend_block(Pool& pool, const void* pointer, Loan* loan) {
    Source source;
    UMF_TRY(with_record(pool, pointer,
                        [&](PoolExports& exports, ExportedBlock& block) UMF_UNCHECKED_LOCKS {
                            if (loan == nullptr || !block.loans.empty()) {
                                note_shared(block);
                            }
                            if (loan != nullptr) {
                                loan->begin(exports, block);
                            }
                            source = source_of(block, pool, pointer);
                            return kOk;
                        }));
    return source;
}

Source source_of_loan(const Loan& loan, Pool& pool, const void* pointer) {
    const Lock lock(exports_mutex);
    return source_of(*loan.block(), pool, pointer);
}

Result<NewHandle> new_handle(size_t size) {
    auto* memory = static_cast<char*>(allocate_handle(kHandlePrefix + size));
    if (memory == nullptr) {
        return kOutOfMemory;
    }
    std::memcpy(memory, &size, sizeof size);
    return NewHandle{memory + kHandlePrefix, size};
}

void Export::for_each_holder(FunctionRef<void(uint32_t)> visit) const UMF_UNCHECKED_LOCKS {
    export_table().for_each_holder(slot, visit);
}

void for_each_export(Pool& pool, FunctionRef<void(const Export&)> visit) {
    PoolExports* exports = exports_of(pool.block_keeper());
    for (uintptr_t address = 0; exports != nullptr;) {
        const Lock lock(exports_mutex);
        const ExportedBlock* block = exports->first_from(address);
        if (block == nullptr) {
            return;
        }
        visit({block->range, block->freed, block->header.block_slot});
        address = block->range.base + 1;
    }
}

void delete_handle(void* bytes) {
    char* memory = static_cast<char*>(bytes) - kHandlePrefix;
    size_t size = 0;
    std::memcpy(&size, memory, sizeof size);
    Range unwanted{address_of(memory), kHandlePrefix + size};
    if (ThreadState* thread = this_thread(); thread && unwanted.size <= metadata::kLargestPooled) {
        std::swap(unwanted, thread->spare_handle);
    }
    metadata::release(unwanted.pointer(), unwanted.size);
}

} // namespace umf::ipc
