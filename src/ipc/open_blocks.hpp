// The blocks that this process has open, each in a mapping of the cache.
#pragma once

#include "ipc/mapping_cache.hpp"

namespace umf::ipc {

// A consumer that only ever reopens what it has mapped still looks for dead mappings this often.
inline constexpr uint64_t kOpensPerSweep = 1024;

// It has one hold, however often it was opened. One with a receipt was opened once, and may do
// without; the same block can have several such records, of which any one serves a close.
struct OpenBlock : TreeNode, metadata::Object {
    Mapping* mapping = nullptr;
    uint32_t slot = 0;
    uint64_t generation = 0;
    size_t references = 0;
    Receipt* receipt = nullptr;
    bool holds = true;
};

extern UMF_HIDDEN constinit Immortal<MappingCache> mappings;

class OpenBlocks {
public:
    // Gives an empty range where it takes open_slowly().
    UMF_INLINE Range reopen(Opener opener, const ParsedHandle& handle) UMF_REQUIRES(imports_mutex) {
        const HandleHeader& header = handle.header;
        Mapping* mapping = mappings->find_ready(Mapping::key_for(opener, header));
        if (mapping == nullptr || !mapping->matches(handle) || provide_spare() != kOk ||
            !mapping->exporter->try_hold(header.block_slot, header.block_generation)) [[unlikely]] {
            return {};
        }
        const Range block = add(*mapping, header);
        if (mappings->pinning() || mappings->opens() % kOpensPerSweep == 0) [[unlikely]] {
            mappings->close_dead();
        }
        return block;
    }

    Result<Range> open_slowly(Opener opener, const ParsedHandle& handle)
        UMF_REQUIRES(imports_mutex) {
        auto prepared = Mapping::prepare(opener, handle);
        UMF_TRY(prepared);
        // This hold keeps the memory in being while it is mapped.
        auto use = mappings->use_link_to_hold(handle.header, (*prepared)->pins);
        mappings->close_dead();
        UMF_TRY(use);
        const uint64_t changes = os::WatchedHandle::changes();
        const Result<Range> block = map_and_add(std::move(*prepared), *use, handle);
        if (!block) {
            use->link->let_go(handle.header.block_slot);
        } else if (changes != os::WatchedHandle::changes() && !use->table.handle().assigned()) {
            // The table's descriptor may have been closed with the backing's, and a fork needs it.
            if (auto again = mappings->use_link(handle.header.table)) {
                mappings->release(*again->link);
            }
        }
        mappings->release(*use->link);
        return block;
    }

    UMF_INLINE Range reopen(Opener opener, const ParsedHandle& handle, Receipt& receipt)
        UMF_REQUIRES(imports_mutex) {
        Mapping* mapping = mappings->find_ready(Mapping::key_for(opener, handle.header));
        return mapping != nullptr && mapping->size == handle.header.window_size &&
                       provide_spare() == kOk
                   ? add(*mapping, handle.header, &receipt)
                   : Range{};
    }

    // With a receipt, the voucher is not asked.
    Result<Range> open_kept(Opener opener, const ParsedHandle& handle, const Route& giver_route,
                            Voucher still_kept, Receipt* receipt) UMF_REQUIRES(imports_mutex) {
        auto giver = mappings->use_link(giver_route, true);
        UMF_TRY(giver);
        auto use = mappings->use_link(handle.header.table, true);
        Result<Range> block = use.code();
        if (use) {
            block = map_and_vouch(opener, handle, *use, receipt,
                                  [&] { return still_kept(*use->link, *giver->link); });
            mappings->release(*use->link);
        }
        mappings->release(*giver->link);
        return block;
    }

    UMF_INLINE OpenBlock* find(uintptr_t address) UMF_REQUIRES(imports_mutex) {
        return blocks_.containing(address);
    }

    // Tells whether a mapping has become idle that the sweeper must watch.
    UMF_INLINE bool close(OpenBlock& block) UMF_REQUIRES(imports_mutex) {
        if (--block.references != 0) {
            return false;
        }
        Mapping& mapping = *block.mapping;
        remove(block);
        const bool needs_watching = mapping.open_blocks == 0 && mapping.watched;
        if (mapping.open_blocks == 0) {
            mappings->keep_or_close(mapping);
        }
        if (mappings->pinning()) [[unlikely]] {
            mappings->close_dead();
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
        mappings->enter_idle(mapping);
    }

    const AddressTree<OpenBlock>& all() const UMF_REQUIRES(imports_mutex) { return blocks_; }

private:
    UMF_INLINE umf_result_t provide_spare() UMF_REQUIRES(imports_mutex) {
        return spare_ ? kOk : make<OpenBlock>().store(&spare_);
    }

    Result<Range> map_and_add(Owned<Mapping> prepared, const MappingCache::LinkInUse& use,
                              const ParsedHandle& handle) UMF_REQUIRES(imports_mutex) {
        auto mapping = mappings->provide(std::move(prepared), use);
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

    Result<Range> map_and_vouch(Opener opener, const ParsedHandle& handle,
                                const MappingCache::LinkInUse& use, Receipt* receipt,
                                FunctionRef<umf_result_t()> vouch) UMF_REQUIRES(imports_mutex) {
        Mapping* mapping = mappings->find_ready(Mapping::key_for(opener, handle.header));
        const bool fresh = mapping == nullptr;
        if (fresh) {
            auto prepared = Mapping::prepare(opener, handle);
            UMF_TRY(prepared);
            mappings->close_dead();
            UMF_TRY(mappings->provide(std::move(*prepared), use).store(&mapping));
        }
        if (!mapping->matches(handle) || mapping->exporter != use.link) {
            return fail(kInvalidArgument, "the IPC handle contradicts an earlier one");
        }
        UMF_TRY(provide_spare());
        if (receipt == nullptr) {
            UMF_TRY(use.link->join_hold(use.table.handle(), handle.header.block_slot));
            if (const umf_result_t refusal = vouch(); refusal != kOk) {
                use.link->let_go(handle.header.block_slot);
                // With nobody keeping its descriptors, it may have been made from others.
                report_cleanup(mappings->close_idle(
                    [&](const Mapping& idle) { return fresh && &idle == mapping; }));
                return refusal;
            }
        }
        return add(*mapping, handle.header, receipt);
    }

    // Takes over the caller's hold, or else its receipt. There must be a spare record.
    UMF_INLINE Range add(Mapping& mapping, const HandleHeader& header, Receipt* receipt = nullptr)
        UMF_REQUIRES(imports_mutex) {
        const Range range{mapping.range.base + header.block_offset, header.block_size};
        OpenBlock* block = blocks_.at_or_before(range.base);
        if (receipt != nullptr || block == nullptr || block->mapping != &mapping ||
            block->receipt != nullptr || block->generation != header.block_generation ||
            block->slot != header.block_slot) {
            OpenBlock* previous = std::exchange(block, spare_.release());
            block->range = range;
            block->mapping = &mapping;
            block->slot = header.block_slot;
            block->generation = header.block_generation;
            block->references = 0;
            block->receipt = receipt;
            block->holds = receipt == nullptr;
            blocks_.insert_after(previous, *block);
            ++mapping.imports->open.blocks;
            mapping.imports->open.bytes += range.size;
            if (mapping.open_blocks++ == 0) {
                mappings->leave_idle(mapping);
            }
        } else {
            mapping.exporter->let_go(block->slot);
        }
        ++block->references;
        mappings->count_open(mapping);
        const uintptr_t address = mapping.range.base + header.offset;
        return Range{address, range.end() - address};
    }

    UMF_INLINE void remove(OpenBlock& block) UMF_REQUIRES(imports_mutex) {
        Mapping& mapping = *block.mapping;
        if (block.holds) {
            mapping.exporter->let_go(block.slot);
        }
        if (block.receipt != nullptr) {
            block.receipt->end();
        }
        --mapping.open_blocks;
        --mapping.imports->open.blocks;
        mapping.imports->open.bytes -= block.range.size;
        blocks_.remove(block);
        spare_.reset(&block);
    }

    AddressTree<OpenBlock> blocks_ UMF_GUARDED_BY(imports_mutex);
    Owned<OpenBlock> spare_ UMF_GUARDED_BY(imports_mutex);
};

} // namespace umf::ipc
