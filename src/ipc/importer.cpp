#include "ipc/importer.hpp"

#include "ipc/cache_sweeper.hpp"
#include "ipc/fork_holds.hpp"
#include "ipc/hand_over.hpp"
#include "ipc/open_blocks.hpp"
#include "utils/os/system.hpp"

namespace umf::ipc {

constinit Immortal<MappingCache> mappings;

namespace {

constinit CacheSweeper sweeper{mappings};
constinit List<ExtraHold, &ExtraHold::link> extra_holds UMF_GUARDED_BY(imports_mutex);

umf_result_t fail_not_open(uintptr_t address) {
    return fail(kInvalidArgument, "%p is in no open IPC block; each open takes one close",
                pointer_to(address));
}

umf_result_t add_hold(OpenBlock& block) UMF_REQUIRES(imports_mutex) {
    if (!block.holds) {
        UMF_TRY(block.mapping->exporter->join_hold(block.slot));
        block.holds = true;
        block.receipt->note_held();
    }
    return kOk;
}

Source source_of(const OpenBlock& block, const void* pointer) UMF_REQUIRES(imports_mutex) {
    const Mapping& mapping = *block.mapping;
    return Source{{.length = static_cast<uint32_t>(sizeof(HandleHeader) + mapping.blob.size()),
                   .block_slot = block.slot,
                   .window_slot = mapping.slot,
                   .table = mapping.exporter->route(),
                   .block_generation = block.generation,
                   .window_generation = mapping.generation,
                   .window_size = mapping.size,
                   .block_offset = block.range.base - mapping.range.base,
                   .block_size = block.range.size,
                   .offset = address_of(pointer) - mapping.range.base},
                  {mapping.blob.data(), mapping.blob.size()},
                  mapping.opener.pool != nullptr ? &mapping.opener.pool->provider() : nullptr,
                  nullptr,
                  mapping.opener.pool};
}

constinit Immortal<OpenBlocks> open_blocks;

void before_fork() {
    const Lock lock(imports_mutex);
    for (OpenBlock& block : open_blocks->all()) {
        report_cleanup(add_hold(block));
    }
    mappings->for_each_link(&ExporterLink::before_fork);
}

void after_fork_in_parent() {
    const os::KeepLastError kept;
    const Lock lock(imports_mutex);
    mappings->for_each_link(&ExporterLink::after_fork);
}

// The child has no sweeper, and may never call us, so it starts with no idle host memory.
void after_fork_in_child() {
    const Lock lock(imports_mutex);
    mappings->forget_other_threads([]() UMF_UNCHECKED_LOCKS {
        for (const ExtraHold& hold : extra_holds) {
            ++hold.exporter->users;
            hold.exporter->count_hold(hold.slot);
        }
    });
    for (OpenBlock& block : open_blocks->all()) {
        block.receipt = nullptr;
        if (block.holds) {
            block.mapping->exporter->count_hold(block.slot);
        }
    }
    mappings->for_each_link(&ExporterLink::after_fork);
    report_cleanup(mappings->close_idle(
        [](const Mapping& mapping) { return mapping.builtin && mapping.host; }));
}

constinit ForkHandler fork_handler{
    .before = before_fork, .in_parent = after_fork_in_parent, .in_child = after_fork_in_child};

bool empty_caches() UMF_REQUIRES(imports_mutex) {
    const auto every = [](const Mapping& /*mapping*/) { return true; };
    const bool had_mappings = mappings->any_idle(every);
    report_cleanup(mappings->close_idle(every));
    return PeerObject::close_all() || had_mappings;
}

// `attempt` runs under the lock.
UMF_NOINLINE Result<Range> open_slowly(FunctionRef<Result<Range>()> attempt) {
    on_fork(fork_handler);
    sweeper.try_again();
    Result<Range> block = kUnknown;
    bool needs_watching = false;
    {
        const Lock lock(imports_mutex);
        os::set_last_error(0);
        block = attempt();
        if (!block && os::last_error_is_shortage() && empty_caches()) {
            block = attempt();
        }
        needs_watching =
            !block && mappings->any_idle([](const Mapping& mapping) { return mapping.watched; });
    }
    if (needs_watching) {
        sweeper.wake();
    }
    return block;
}

umf_result_t fail_other_kind() {
    return fail(
        kInvalidArgument,
        "the handle is for another kind of provider; open it with the kind that exported it");
}

// Of a tiered pool, the first tier whose handles have that size.
umf_result_t choose_pool(Opener& opener, const ParsedHandle& handle) {
    if (opener.pool == nullptr) {
        return kOk;
    }
    umf_result_t refusal = kOk;
    for (Pool* part : opener.pool->parts()) {
        size_t blob_size = 0;
        refusal = part->provider().ipc_blob_size(&blob_size);
        if (refusal == kOk && blob_size == handle.header.blob_size()) {
            opener.pool = part;
            return kOk;
        }
    }
    return refusal != kOk ? refusal : fail_other_kind();
}

} // namespace

Result<Range> open_block(Opener opener, const void* handle, size_t available) {
    // A provider with no IPC refuses before the handle is read.
    Pool* pool = opener.pool;
    size_t blob_size = pool != nullptr ? pool->known_blob_size.load(std::memory_order_relaxed) : 0;
    if (blob_size == SIZE_MAX) [[unlikely]] {
        UMF_TRY(pool->provider().ipc_blob_size(&blob_size));
        pool->known_blob_size.store(blob_size, std::memory_order_relaxed);
    }
    if (is_hand_over(handle, available)) [[unlikely]] {
        return open_hand_over(opener, handle, available);
    }
    ParsedHandle parsed;
    UMF_TRY(parsed.parse(handle, available));
    if (pool != nullptr && parsed.header.blob_size() != blob_size) [[unlikely]] {
        return fail_other_kind();
    }
    {
        const Lock lock(imports_mutex);
        if (const Range block = open_blocks->reopen(opener, parsed); block.size != 0) [[likely]] {
            return block;
        }
    }
    return open_slowly(
        [&]() UMF_UNCHECKED_LOCKS { return open_blocks->open_slowly(opener, parsed); });
}

Result<Range> open_vouched(Opener opener, const ParsedHandle& handle, const Route& giver,
                           Voucher still_kept) {
    UMF_TRY(choose_pool(opener, handle));
    return open_slowly([&]() UMF_UNCHECKED_LOCKS {
        return open_blocks->open_kept(opener, handle, giver, still_kept, nullptr);
    });
}

Result<Range> open_with_receipt(Opener opener, const ParsedHandle& handle, Receipt& receipt) {
    {
        const Lock lock(imports_mutex);
        if (const Range block = open_blocks->reopen(opener, handle, receipt); block.size != 0)
            [[likely]] {
            return block;
        }
    }
    UMF_TRY(choose_pool(opener, handle));
    return open_slowly([&]() UMF_UNCHECKED_LOCKS {
        const auto unasked = [](ExporterLink& /*exporter*/, ExporterLink& /*giver*/) {
            return kOk;
        };
        return open_blocks->open_kept(opener, handle, handle.header.table, unasked, &receipt);
    });
}

Result<Receipt*> take_receipt(const void* pointer) {
    Receipt* receipt = nullptr;
    bool needs_watching = false;
    {
        const Lock lock(imports_mutex);
        OpenBlock* block = open_blocks->find(address_of(pointer));
        if (block == nullptr) {
            return fail_not_open(address_of(pointer));
        }
        receipt = std::exchange(block->receipt, nullptr);
        needs_watching = receipt != nullptr && open_blocks->close(*block);
    }
    if (needs_watching) {
        sweeper.wake();
    }
    return receipt;
}

void wait_before_unmapping(const void* pointer, DeviceWait wait) {
    const Lock lock(imports_mutex);
    if (const OpenBlock* block = open_blocks->find(address_of(pointer))) {
        block->mapping->last_use = wait;
    }
}

Result<Source> source_of_open_block(const void* pointer) {
    const Lock lock(imports_mutex);
    const OpenBlock* block = open_blocks->find(address_of(pointer));
    if (block == nullptr) {
        return fail(kInvalidArgument, "%p is in no tracked pool and in no open block", pointer);
    }
    if (block->receipt != nullptr) {
        block->receipt->note_held();
    }
    return source_of(*block, pointer);
}

void keep_for_passing_on(const void* pointer) {
    Result<KeptObjects> objects = kUnknown;
    const Lock lock(imports_mutex);
    const OpenBlock* block = open_blocks->find(address_of(pointer));
    if (block != nullptr && block->mapping->objects.empty()) {
        Mapping& mapping = *block->mapping;
        const Source source = source_of(*block, pointer);
        {
            const Unlock unlocked(imports_mutex);
            objects = source.keep_objects(Keep::AsTheExporter);
            if (objects && is_among_last(objects->back().handle().get())) {
                objects->clear();
            }
        }
        mapping.objects.swap(*objects);
    }
}

void prepare_imports_for_fork() {
    on_fork(fork_handler);
}

umf_result_t ExtraHold::take(const void* pointer) {
    const Lock lock(imports_mutex);
    const OpenBlock* block = open_blocks->find(address_of(pointer));
    if (block == nullptr) {
        return fail_not_open(address_of(pointer));
    }
    UMF_TRY(block->mapping->exporter->join_hold(block->slot));
    exporter = block->mapping->exporter;
    slot = block->slot;
    ++exporter->users;
    extra_holds.push_back(*this);
    return kOk;
}

void ExtraHold::reset() {
    if (exporter != nullptr) {
        const Lock lock(imports_mutex);
        extra_holds.remove(*this);
        exporter->let_go(slot);
        mappings->release(*std::exchange(exporter, nullptr));
    }
}

umf_result_t close_block(const void* pointer) {
    bool needs_watching = false;
    {
        const Lock lock(imports_mutex);
        OpenBlock* block = open_blocks->find(address_of(pointer));
        if (block == nullptr) [[unlikely]] {
            const Unlock unlocked(imports_mutex);
            const void* opened = take_inherited(pointer);
            return opened != nullptr ? close_block(opened) : fail_not_open(address_of(pointer));
        }
        needs_watching = open_blocks->close(*block);
    }
    if (needs_watching) {
        sweeper.wake();
    }
    return kOk;
}

Properties* find_mapping(const void* pointer) {
    const Lock lock(imports_mutex);
    Mapping* mapping = mappings->containing(address_of(pointer));
    return mapping != nullptr ? &mapping->properties : nullptr;
}

Imported imported_by(const Pool& pool) {
    const Lock lock(imports_mutex);
    const PoolImports* imports = mappings->imports_of(&pool);
    return imports != nullptr ? imports->open : Imported{};
}

umf_result_t close_mappings_of(Pool& pool) {
    const Lock lock(imports_mutex);
    if (const PoolImports* imports = mappings->imports_of(&pool)) {
        for (Mapping& mapping : imports->mappings) {
            open_blocks->close_all_in(mapping);
        }
    }
    return mappings->close_all_of(pool);
}

void drop_dead_mappings() {
    const Lock lock(imports_mutex);
    mappings->close_dead();
}

void drop_dead_mappings_if_pinning() {
    if (mappings->pinning()) [[unlikely]] {
        drop_dead_mappings();
    }
}

umf_result_t drop_idle_mappings() {
    const Lock lock(imports_mutex);
    return mappings->close_idle([](const Mapping& /*mapping*/) { return true; });
}

void set_mapping_limit(std::optional<size_t> limit) {
    const Lock lock(imports_mutex);
    mappings->set_limit(limit);
}

} // namespace umf::ipc
