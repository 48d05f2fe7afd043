#include "ipc/exporter.hpp"

#include "core/builtin_provider.hpp"
#include "ipc/export_table.hpp"
#include "ipc/handle_format.hpp"
#include "utils/thread_state.hpp"

namespace umf::ipc {
namespace {

class Exports;

// A slot of the table. What a forked child inherits counts as revoked and not held.
struct Published : metadata::Object {
    bool inherited() const { return epoch != fork_epoch(); }

    HashKey key;
    ExportTable::Entry entry;
    uint32_t epoch = fork_epoch();
    bool revoked = false;
};

// One export by the provider, which ends with this object.
struct Window : Published, Pinned {
    Window(Provider& source, Range bounds) : provider(source), range(bounds) {}
    ~Window() {
        if (exported && !inherited()) {
            report_cleanup(provider.put_ipc_blob(blob.data()));
        }
    }

    Provider& provider;
    Range range;
    Vector<char> blob;
    uint64_t blob_checksum = 0;
    bool exported = false;
    // A part of a region goes with its last block; a whole one lasts as long as the region.
    bool partial = false;
    size_t block_count = 0;
    Window* next_in_bucket = nullptr;
    Link<Window> link;
};

struct ExportedBlock : Published {
    // Of the handle to the block's start.
    HandleHeader header;
    Exports* exports = nullptr;
    Window* window = nullptr;
    ExportedBlock* next_in_bucket = nullptr;
    Link<ExportedBlock> link;
};

// Its lock comes after a Tracker's reshape mutex, and guards every record in this file.
struct Exporter {
    Mutex mutex;
    Owned<ExportTable> table;
    // Those not yet revoked.
    HashTable<ExportedBlock> blocks;
    HashTable<Window> windows;
};

constinit Immortal<Exporter> exporter;
constinit ForkHandler fork_handler{.in_child = [] { exporter->table.reset(); }};

template <class Record>
void revoke_record(Record& record, HashTable<Record>& index) {
    if (!std::exchange(record.revoked, true)) {
        index.remove(record);
        if (!record.inherited()) {
            exporter->table->revoke(record.entry.slot, std::is_same_v<Record, Window>);
        }
    }
}

template <class Record>
Record* find_live(HashTable<Record>& index, HashKey key) {
    Record* record = index.find(key);
    if (record != nullptr && record->inherited()) {
        revoke_record(*record, index);
        return nullptr;
    }
    return record;
}

bool is_held(const Published& record) {
    return !record.inherited() && exporter->table->held(record.entry.slot);
}

void vacate(const Published& record) {
    if (!record.inherited()) {
        exporter->table->remove(record.entry.slot);
    }
}

// The exports of one region. A block stays listed, revoked, for as long as a peer holds it.
class Exports final : public RegionExports {
public:
    ~Exports() override {
        {
            const Lock lock(exporter->mutex);
            revoke_all();
            while (ExportedBlock* block = blocks_.pop_front()) {
                vacate(*block);
                delete block;
            }
            for (const Window& window : windows_) {
                vacate(window);
            }
        }
        while (Window* window = windows_.pop_front()) {
            delete window;
        }
    }

    void revoke() override {
        const Lock lock(exporter->mutex);
        revoke_all();
    }

    bool revoke_if_unused() override {
        const Lock lock(exporter->mutex);
        if (!blocks_.empty()) {
            return false;
        }
        revoke_all();
        return !any_held();
    }

    FenceStatus query() override {
        const Lock lock(exporter->mutex);
        return any_held() ? FenceStatus::Pending : FenceStatus::Complete;
    }

    // The rest is called with the lock held.
    HashKey key_for(Range window) const {
        return {address_of(this) ^ mix(window.size), window.base};
    }

    Result<Window*> add(Owned<Window>& window) {
        UMF_TRY(exporter->table->add().store(&window->entry));
        window->key = key_for(window->range);
        exporter->windows.insert(*window);
        windows_.push_back(*window);
        return window.release();
    }

    Result<ExportedBlock*> add(HashKey key, Range range, Window& window) {
        auto made = make<ExportedBlock>();
        UMF_TRY(made);
        UMF_TRY(exporter->table->add().store(&(*made)->entry));
        ExportedBlock& block = *made->release();
        block.key = key;
        block.header = {.length = static_cast<uint32_t>(sizeof block.header + window.blob.size()),
                        .block_slot = block.entry.slot,
                        .window_slot = window.entry.slot,
                        .table = exporter->table->route(),
                        .block_generation = block.entry.generation,
                        .window_generation = window.entry.generation,
                        .window_size = window.range.size,
                        .block_offset = range.base - window.range.base,
                        .block_size = range.size,
                        .offset = range.base - window.range.base,
                        .blob_checksum = window.blob_checksum};
        block.header.header_checksum = block.header.expected_checksum();
        block.exports = this;
        block.window = &window;
        ++window.block_count;
        exporter->blocks.insert(block);
        blocks_.push_back(block);
        return &block;
    }

    void for_each_block(FunctionRef<void(const Export&)> visit) const {
        for (const ExportedBlock& block : blocks_) {
            if (!block.inherited()) {
                const Range range{block.window->range.base + block.header.block_offset,
                                  block.header.block_size};
                visit({range, block.revoked, block.entry.slot});
            }
        }
    }

    // For a revoked block that nobody holds. Destroy the result with the lock released.
    Owned<Window> forget(ExportedBlock& block) {
        Window& window = *block.window;
        blocks_.remove(block);
        vacate(block);
        delete &block;
        if (--window.block_count != 0 || !window.partial) {
            return nullptr;
        }
        revoke_record(window, exporter->windows);
        if (is_held(window)) {
            return nullptr;
        }
        windows_.remove(window);
        vacate(window);
        return Owned<Window>(&window);
    }

private:
    void revoke_all() {
        for (ExportedBlock& block : blocks_) {
            revoke_record(block, exporter->blocks);
        }
        for (Window& window : windows_) {
            revoke_record(window, exporter->windows);
        }
    }

    bool any_held() const {
        const auto any_in = [](const auto& list) {
            for (const Published& record : list) {
                if (is_held(record)) {
                    return true;
                }
            }
            return false;
        };
        return any_in(blocks_) || any_in(windows_);
    }

    List<ExportedBlock, &ExportedBlock::link> blocks_;
    List<Window, &Window::link> windows_;
};

// Destroyed while pending, it leaves the block listed, and so its region is parked in turn.
class BlockHolders final : public Fence {
public:
    FenceStatus query() override {
        Owned<Window> ended;
        const Lock lock(exporter->mutex);
        if (block != nullptr && is_held(*block)) {
            return FenceStatus::Pending;
        }
        if (ExportedBlock* released = std::exchange(block, nullptr)) {
            ended = released->exports->forget(*released);
        }
        return FenceStatus::Complete;
    }

    ExportedBlock* block = nullptr;
};

// A handle's allocation starts with its size, since the client can change the handle's own bytes.
constexpr size_t kHandlePrefix = 16;

void* allocate_handle(size_t size) {
    if (Range& spare = peek_thread().spare_handle; spare.size == size) [[likely]] {
        return std::exchange(spare, {}).pointer();
    }
    return metadata::allocate(size);
}

Result<NewHandle> write_handle(const ExportedBlock& block, uintptr_t address) {
    const Window& window = *block.window;
    const size_t size = block.header.length;
    auto* memory = static_cast<char*>(allocate_handle(kHandlePrefix + size));
    if (memory == nullptr) {
        return kOutOfMemory;
    }
    std::memcpy(memory, &size, sizeof size);
    std::memcpy(memory + kHandlePrefix + sizeof(HandleHeader), window.blob.data(),
                window.blob.size());
    auto* header = new (memory + kHandlePrefix) HandleHeader(block.header);
    header->offset = address - window.range.base;
    if (header->offset != block.header.offset) {
        header->header_checksum = header->expected_checksum();
    }
    return NewHandle{header, size};
}

umf_result_t provide_table() {
    on_fork(fork_handler);
    Owned<ExportTable> made;
    const Lock lock(exporter->mutex);
    if (!exporter->table) {
        const Unlock unlocked(exporter->mutex);
        UMF_TRY(ExportTable::create().store(&made));
    }
    if (!exporter->table) {
        exporter->table = std::move(made);
        exporter->table->show_life_sign();
    }
    return kOk;
}

Range window_for(Provider& provider, Range region, Range block) {
    const BuiltinProvider* builtin = provider.builtin();
    const size_t granule = builtin != nullptr ? builtin->traits().export_granule : 0;
    if (granule == 0) {
        return region;
    }
    const uintptr_t first = std::max(round_down(block.base, granule), region.base);
    return {first, std::min(round_up(block.end(), granule), region.end()) - first};
}

Result<Owned<Window>> export_window(Provider& provider, Range range, size_t blob_size) {
    auto made = make<Window>(provider.real(), range);
    UMF_TRY(made);
    Window& window = **made;
    UMF_TRY(window.blob.start_with(blob_size));
    UMF_TRY(provider.get_ipc_blob(range.pointer(), range.size, window.blob.data()));
    window.exported = true;
    window.blob_checksum = checksum(window.blob.data(), blob_size);
    return made;
}

UMF_NOINLINE Result<NewHandle> export_anew(Pool& pool, HashKey key, Range block,
                                           const void* pointer) {
    Provider& provider = pool.provider();
    size_t blob_size = 0;
    UMF_TRY(provider.ipc_blob_size(&blob_size));
    if (blob_size > HandleHeader::kLongestHandle - sizeof(HandleHeader)) {
        return fail(kInvalidArgument, "the provider's IPC data is too large: %zu bytes", blob_size);
    }
    UMF_TRY(provide_table());

    const Lock reshape_lock(pool.tracker().reshape_mutex());
    Region* region = pool.tracker().find(pointer);
    if (region == nullptr) {
        return fail(kInvalidArgument, "%p was freed while it was being exported", pointer);
    }
    block = pool.blocks() != nullptr ? block : region->range;
    if (!region->exports) {
        UMF_TRY(make<Exports>().store(&region->exports));
    }
    auto& exports = static_cast<Exports&>(*region->exports);
    const Range bounds = window_for(provider, region->range, block);

    Owned<Window> made;
    const Lock lock(exporter->mutex);
    ExportedBlock* record = find_live(exporter->blocks, key);
    if (record == nullptr) {
        Window* window = find_live(exporter->windows, exports.key_for(bounds));
        if (window == nullptr) {
            {
                const Unlock unlocked(exporter->mutex);
                UMF_TRY(export_window(provider, bounds, blob_size).store(&made));
            }
            made->partial = bounds != region->range;
            UMF_TRY(exports.add(made).store(&window));
        }
        UMF_TRY(exports.add(key, block, *window).store(&record));
    }
    return write_handle(*record, address_of(pointer));
}

} // namespace

Result<NewHandle> export_block(Pool& pool, const void* pointer) {
    Range block;
    HashKey key;
    if (BlockOwner* owner = pool.blocks()) {
        UMF_TRY(owner->mark_exported(pointer).store(&block));
        block.size = std::max<size_t>(block.size, 1);
        key = {address_of(owner), block.base};
    } else if (const Region* region = pool.tracker().find(pointer)) {
        key = {address_of(&pool), address_of(region->properties.base)};
    }
    {
        const Lock lock(exporter->mutex);
        if (const ExportedBlock* record = find_live(exporter->blocks, key)) {
            return write_handle(*record, address_of(pointer));
        }
    }
    return export_anew(pool, key, block, pointer);
}

void Export::for_each_holder(FunctionRef<void(uint32_t)> visit) const {
    exporter->table->for_each_holder(slot, visit);
}

void for_each_export(Pool& pool, FunctionRef<void(const Export&)> visit) {
    pool.tracker().for_each_exports([&](RegionExports& exports) {
        const Lock lock(exporter->mutex);
        static_cast<Exports&>(exports).for_each_block(visit);
    });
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

Result<Owned<Fence>> retire_block(const BlockOwner& owner, uintptr_t address) {
    auto holders = make<BlockHolders>();
    UMF_TRY(holders);
    {
        const Lock lock(exporter->mutex);
        (*holders)->block = exporter->blocks.find({address_of(&owner), address});
        if ((*holders)->block != nullptr) {
            revoke_record(*(*holders)->block, exporter->blocks);
        }
    }
    return Owned<Fence>((*holders)->query() == FenceStatus::Pending ? holders->release() : nullptr);
}

} // namespace umf::ipc
