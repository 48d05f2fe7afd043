#include "ipc/importer.hpp"

#include "ipc/cache_sweeper.hpp"
#include "utils/os/system.hpp"

namespace umf::ipc {
namespace {

// A consumer that only ever reopens what it has mapped still looks for dead mappings this often.
constexpr uint64_t kOpensPerSweep = 1024;

// It has one hold, however often it was opened.
struct OpenBlock : TreeNode, metadata::Object {
    Mapping* mapping = nullptr;
    uint32_t slot = 0;
    uint64_t generation = 0;
    size_t references = 0;
};

constinit Immortal<MappingCache> cache;
constinit CacheSweeper sweeper{cache};

class OpenBlocks {
public:
    // Gives an empty range where it takes open_slowly().
    UMF_INLINE Range reopen(Opener opener, const ParsedHandle& handle) UMF_REQUIRES(imports_mutex) {
        const HandleHeader& header = handle.header;
        Mapping* mapping = cache->find_ready(Mapping::key_for(opener, header));
        if (mapping == nullptr || !mapping->matches(handle) || provide_spare() != kOk ||
            !mapping->exporter->try_hold(header.block_slot, header.block_generation)) [[unlikely]] {
            return {};
        }
        const Range block = add(*mapping, header);
        if (cache->pinning() || cache->opens() % kOpensPerSweep == 0) [[unlikely]] {
            cache->close_dead();
        }
        return block;
    }

    Result<Range> open_slowly(Opener opener, const ParsedHandle& handle)
        UMF_REQUIRES(imports_mutex) {
        auto prepared = Mapping::prepare(opener, handle);
        UMF_TRY(prepared);
        auto use = cache->use_link(handle.header.table);
        cache->close_dead();
        UMF_TRY(use);
        ExporterLink& link = *use->link;
        // This hold keeps the memory in being while it is mapped.
        const umf_result_t held = link.hold(use->table.handle(), handle.header.block_slot,
                                            handle.header.block_generation);
        Result<Range> block = held;
        if (held == kOk) {
            block = map_and_add(std::move(*prepared), *use, handle);
            if (!block) {
                link.let_go(handle.header.block_slot);
            }
        }
        cache->release(link);
        return block;
    }

    // Tells whether a mapping has become idle that the sweeper must watch.
    UMF_INLINE Result<bool> close(uintptr_t address) UMF_REQUIRES(imports_mutex) {
        OpenBlock* block = blocks_.containing(address);
        if (block == nullptr) {
            return fail(kInvalidArgument, "%p is in no open IPC block; each open takes one close",
                        pointer_to(address));
        }
        if (--block->references != 0) {
            return false;
        }
        Mapping& mapping = *block->mapping;
        remove(*block);
        const bool needs_watching = mapping.open_blocks == 0 && mapping.watched;
        if (mapping.open_blocks == 0) {
            cache->keep_or_close(mapping);
        }
        if (cache->pinning()) [[unlikely]] {
            cache->close_dead();
        }
        return needs_watching;
    }

    // Two openers can be given the same addresses, so not every block there is this mapping's.
    void close_all_in(Mapping& mapping) UMF_REQUIRES(imports_mutex) {
        if (mapping.open_blocks == 0) {
            return;
        }
        for (OpenBlock* next = blocks_.at_or_before(mapping.range.last());
             mapping.open_blocks != 0;) {
            OpenBlock& block = *std::exchange(next, blocks_.previous(*next));
            if (block.mapping == &mapping) {
                remove(block);
            }
        }
        cache->enter_idle(mapping);
    }

    const AddressTree<OpenBlock>& all() const UMF_REQUIRES(imports_mutex) { return blocks_; }

private:
    UMF_INLINE umf_result_t provide_spare() UMF_REQUIRES(imports_mutex) {
        return spare_ ? kOk : make<OpenBlock>().store(&spare_);
    }

    Result<Range> map_and_add(Owned<Mapping> prepared, const MappingCache::LinkInUse& use,
                              const ParsedHandle& handle) UMF_REQUIRES(imports_mutex) {
        auto mapping = cache->provide(std::move(prepared), use);
        // An exporter that dies meanwhile takes its backing along, in many ways.
        if (use.link->exporter_state() != os::LifeSign::Alive) {
            return use.link->fail_stale();
        }
        UMF_TRY(mapping);
        if (!(*mapping)->matches(handle) || (*mapping)->exporter != use.link) {
            return fail(kInvalidArgument, "the IPC handle contradicts an earlier one");
        }
        UMF_TRY(provide_spare());
        return add(**mapping, handle.header);
    }

    // Takes over the caller's hold. There must be a spare record.
    UMF_INLINE Range add(Mapping& mapping, const HandleHeader& header) UMF_REQUIRES(imports_mutex) {
        const Range range{mapping.range.base + header.block_offset, header.block_size};
        OpenBlock* block = blocks_.at_or_before(range.base);
        if (block == nullptr || block->mapping != &mapping ||
            block->generation != header.block_generation || block->slot != header.block_slot) {
            OpenBlock* previous = std::exchange(block, spare_.release());
            block->range = range;
            block->mapping = &mapping;
            block->slot = header.block_slot;
            block->generation = header.block_generation;
            block->references = 0;
            blocks_.insert_after(previous, *block);
            ++mapping.imports->open.blocks;
            mapping.imports->open.bytes += range.size;
            if (mapping.open_blocks++ == 0) {
                cache->leave_idle(mapping);
            }
        } else {
            mapping.exporter->let_go(block->slot);
        }
        ++block->references;
        cache->count_open(mapping);
        const uintptr_t address = mapping.range.base + header.offset;
        return Range{address, range.end() - address};
    }

    UMF_INLINE void remove(OpenBlock& block) UMF_REQUIRES(imports_mutex) {
        Mapping& mapping = *block.mapping;
        mapping.exporter->let_go(block.slot);
        --mapping.open_blocks;
        --mapping.imports->open.blocks;
        mapping.imports->open.bytes -= block.range.size;
        blocks_.remove(block);
        spare_.reset(&block);
    }

    AddressTree<OpenBlock> blocks_ UMF_GUARDED_BY(imports_mutex);
    Owned<OpenBlock> spare_ UMF_GUARDED_BY(imports_mutex);
};

constinit Immortal<OpenBlocks> open_blocks;

void before_fork() {
    const Lock lock(imports_mutex);
    cache->for_each_link(&ExporterLink::before_fork);
}

void after_fork_in_parent() {
    const os::KeepLastError kept;
    const Lock lock(imports_mutex);
    cache->for_each_link(&ExporterLink::after_fork);
}

// The child has no sweeper, and may never call us, so it starts with no idle host memory.
void after_fork_in_child() {
    const Lock lock(imports_mutex);
    cache->forget_other_threads();
    for (const OpenBlock& block : open_blocks->all()) {
        block.mapping->exporter->count_hold(block.slot);
    }
    cache->for_each_link(&ExporterLink::after_fork);
    report_cleanup(
        cache->close_idle([](const Mapping& mapping) { return mapping.builtin && mapping.host; }));
}

constinit ForkHandler fork_handler{
    .before = before_fork, .in_parent = after_fork_in_parent, .in_child = after_fork_in_child};

bool empty_caches() UMF_REQUIRES(imports_mutex) {
    const auto every = [](const Mapping& /*mapping*/) { return true; };
    const bool had_mappings = cache->any_idle(every);
    report_cleanup(cache->close_idle(every));
    return PeerObject::close_all() || had_mappings;
}

UMF_NOINLINE Result<Range> open_slowly(Opener opener, const ParsedHandle& handle) {
    on_fork(fork_handler);
    sweeper.try_again();
    Result<Range> block = kUnknown;
    bool needs_watching = false;
    {
        const Lock lock(imports_mutex);
        os::set_last_error(0);
        block = open_blocks->open_slowly(opener, handle);
        if (!block && os::last_error_is_shortage() && empty_caches()) {
            block = open_blocks->open_slowly(opener, handle);
        }
        needs_watching =
            !block && cache->any_idle([](const Mapping& mapping) { return mapping.watched; });
    }
    if (needs_watching) {
        sweeper.wake();
    }
    return block;
}

// A provider with no IPC refuses before the handle is read.
UMF_INLINE umf_result_t parse_for(Pool* pool, ParsedHandle& parsed, const void* handle,
                                  size_t available) {
    if (pool == nullptr) {
        return parsed.parse(handle, available);
    }
    size_t blob_size = pool->known_blob_size.load(std::memory_order_relaxed);
    if (blob_size == SIZE_MAX) [[unlikely]] {
        UMF_TRY(pool->provider().ipc_blob_size(&blob_size));
        pool->known_blob_size.store(blob_size, std::memory_order_relaxed);
    }
    UMF_TRY(parsed.parse(handle, available));
    if (parsed.header.blob_size() != blob_size) [[unlikely]] {
        return fail(kInvalidArgument, "the handle is for another kind of provider; open it with "
                                      "the kind that exported it");
    }
    return kOk;
}

} // namespace

Result<Range> open_block(Opener opener, const void* handle, size_t available) {
    ParsedHandle parsed;
    UMF_TRY(parse_for(opener.pool, parsed, handle, available));
    {
        const Lock lock(imports_mutex);
        if (const Range block = open_blocks->reopen(opener, parsed); block.size != 0) [[likely]] {
            return block;
        }
    }
    return open_slowly(opener, parsed);
}

umf_result_t close_block(const void* pointer) {
    bool needs_watching = false;
    {
        const Lock lock(imports_mutex);
        UMF_TRY(open_blocks->close(address_of(pointer)).store(&needs_watching));
    }
    if (needs_watching) {
        sweeper.wake();
    }
    return kOk;
}

Properties* find_mapping(const void* pointer) {
    const Lock lock(imports_mutex);
    Mapping* mapping = cache->containing(address_of(pointer));
    return mapping != nullptr ? &mapping->properties : nullptr;
}

Imported imported_by(const Pool& pool) {
    const Lock lock(imports_mutex);
    const PoolImports* imports = cache->imports_of(&pool);
    return imports != nullptr ? imports->open : Imported{};
}

umf_result_t close_mappings_of(Pool& pool) {
    const Lock lock(imports_mutex);
    if (const PoolImports* imports = cache->imports_of(&pool)) {
        for (Mapping& mapping : imports->mappings) {
            open_blocks->close_all_in(mapping);
        }
    }
    return cache->close_all_of(pool);
}

void drop_dead_mappings() {
    const Lock lock(imports_mutex);
    cache->close_dead();
}

void drop_dead_mappings_if_pinning() {
    if (cache->pinning()) [[unlikely]] {
        drop_dead_mappings();
    }
}

umf_result_t drop_idle_mappings() {
    const Lock lock(imports_mutex);
    return cache->close_idle([](const Mapping& /*mapping*/) { return true; });
}

void set_mapping_limit(std::optional<size_t> limit) {
    const Lock lock(imports_mutex);
    cache->set_limit(limit);
}

} // namespace umf::ipc
