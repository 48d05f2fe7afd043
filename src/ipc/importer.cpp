#include "ipc/importer.hpp"

#include "ipc/mapping.hpp"

namespace umf::ipc {
namespace {

constexpr size_t kDefaultIdleMappings = 1024;

// A consumer that only ever reopens what it has mapped still looks for dead mappings this often.
constexpr uint64_t kOpensPerSweep = 1024;

struct OpenBlock : TreeNode, metadata::Object {
    Mapping* mapping = nullptr;
    uint32_t slot = 0;
    // The block has one hold, if this is the present fork epoch.
    uint32_t hold_epoch = 0;
    uint64_t generation = 0;
    size_t references = 0;
};

using MappingQueue = List<Mapping, &Mapping::in_queue>;

// Methods are called with the lock held. Those that reach a peer or a provider drop it meanwhile,
// so that one stuck exporter delays nobody else.
class Importer {
public:
    Result<Range> open(Opener opener, const ParsedHandle& handle) {
        Mapping* mapping = mappings_.find(Mapping::key_for(opener, handle.header));
        if (mapping == nullptr || mapping->phase != Mapping::Phase::Ready) {
            return open_unmapped(opener, handle);
        }
        auto block = open_in(*mapping, handle);
        if (!block || pinning() || opens_ % kOpensPerSweep == 0) [[unlikely]] {
            sweep();
        }
        return block;
    }

    umf_result_t close(uintptr_t address) {
        OpenBlock* block = open_blocks_.containing(address);
        if (block == nullptr) {
            return fail(kInvalidArgument, "%p is in no open IPC block; each open takes one close",
                        pointer_to(address));
        }
        if (--block->references != 0) {
            return kOk;
        }
        Mapping& mapping = *block->mapping;
        end_block(*block);
        if (mapping.open_blocks == 0) {
            rest(mapping);
        }
        if (pinning()) [[unlikely]] {
            sweep();
        }
        return kOk;
    }

    void sweep() {
        bool news = false;
        for (ExporterLink& link : all_links_) {
            news |= link.take_news();
            if (!link.seen_dead && !link.exporter_alive()) {
                news = link.seen_dead = true;
            }
        }
        if (news) {
            report_cleanup(close_idle([](const Mapping& mapping) { return is_dead(mapping); }));
        }
    }

    umf_result_t close_idle(FunctionRef<bool(const Mapping&)> chosen) {
        MappingQueue leaving;
        for (Mapping& mapping : idle_) {
            if (chosen(mapping)) {
                leave_idle(mapping);
                dismiss(mapping, leaving);
            }
        }
        return unmap_all(leaving);
    }

    umf_result_t close_all_of(const Pool& pool) {
        if (!any_of(pool)) {
            return kOk;
        }
        for (OpenBlock& block : open_blocks_) {
            if (Mapping& mapping = *block.mapping; mapping.opener.pool == &pool) {
                end_block(block);
                if (mapping.open_blocks == 0) {
                    enter_idle(mapping);
                }
            }
        }
        const umf_result_t result =
            close_idle([&](const Mapping& mapping) { return mapping.opener.pool == &pool; });
        // Another thread may be evicting one, through this pool's provider.
        for (Backoff backoff; any_of(pool);) {
            const Unlock unlocked(mutex);
            backoff.pause();
        }
        return result;
    }

    // What other threads were opening or closing is left as it lies, out of every list.
    void after_fork_in_child() {
        for (ExporterLink& link : all_links_) {
            link.forget_seat();
        }
        for (Mapping& mapping : all_mappings_) {
            if (mapping.phase == Mapping::Phase::Opening) {
                mappings_.remove(mapping);
            }
            if (mapping.phase != Mapping::Phase::Ready) {
                all_mappings_.remove(mapping);
            }
        }
    }

    const AddressTree<OpenBlock>& open_blocks() const { return open_blocks_; }
    bool pinning() const { return pinning_count_.load(std::memory_order_relaxed) != 0; }
    Mapping* mapping_at(uintptr_t address) const { return by_address_.containing(address); }

    Mutex mutex;
    std::optional<size_t> limit;

private:
    static bool is_dead(const Mapping& mapping) {
        return mapping.exporter->seen_dead ||
               !mapping.exporter->is_live(mapping.slot, mapping.generation);
    }

    bool any_of(const Pool& pool) const {
        for (const Mapping& mapping : all_mappings_) {
            if (mapping.opener.pool == &pool) {
                return true;
            }
        }
        return false;
    }

    UMF_INLINE Result<Range> open_in(Mapping& mapping, const ParsedHandle& handle) {
        const HandleHeader& header = handle.header;
        if (!mapping.matches(handle)) [[unlikely]] {
            UMF_TRY(handle.check_blob());
            return fail(kInvalidArgument, "the IPC handle contradicts an earlier one");
        }
        if (!spare_block_) {
            UMF_TRY(make<OpenBlock>().store(&spare_block_));
        }
        UMF_TRY(mapping.exporter->hold(header.block_slot, header.block_generation));
        const Range range{mapping.range.base + header.block_offset, header.block_size};
        OpenBlock* block = open_blocks_.at_or_before(range.base);
        if (block == nullptr || block->mapping != &mapping ||
            block->generation != header.block_generation || block->slot != header.block_slot) {
            OpenBlock* previous = std::exchange(block, spare_block_.release());
            block->range = range;
            block->mapping = &mapping;
            block->slot = header.block_slot;
            block->generation = header.block_generation;
            block->references = 0;
            open_blocks_.insert_after(previous, *block);
            if (mapping.open_blocks++ == 0) {
                leave_idle(mapping);
            }
        } else if (block->hold_epoch == fork_epoch()) {
            mapping.exporter->let_go(block->slot);
        }
        block->hold_epoch = fork_epoch();
        ++block->references;
        mapping.last_opened = ++opens_;
        const uintptr_t address = mapping.range.base + header.offset;
        return Range{address, range.end() - address};
    }

    UMF_INLINE void end_block(OpenBlock& block) {
        if (block.hold_epoch == fork_epoch()) {
            block.mapping->exporter->let_go(block.slot);
        }
        --block.mapping->open_blocks;
        open_blocks_.remove(block);
        spare_block_.reset(&block);
    }

    UMF_NOINLINE Result<Range> open_unmapped(Opener opener, const ParsedHandle& handle) {
        auto prepared = Mapping::prepare(opener, handle);
        UMF_TRY(prepared);
        auto link = use_link(handle.header.table);
        UMF_TRY(link);
        sweep();
        // This hold keeps the memory in being while it is mapped.
        const umf_result_t held =
            (*link)->hold(handle.header.block_slot, handle.header.block_generation);
        Result<Range> block = held;
        if (held == kOk) {
            auto mapping = provide_mapping(std::move(*prepared), **link);
            if (mapping) {
                block = open_in(**mapping, handle);
            } else {
                // An exporter that dies meanwhile takes its backing along, in many ways.
                block = (*link)->exporter_alive() ? mapping.code() : (*link)->fail_stale();
            }
            (*link)->let_go(handle.header.block_slot);
        }
        release_link(**link);
        return block;
    }

    Result<ExporterLink*> use_link(const Route& route) {
        const HashKey key{route.nonce, route.secret};
        Owned<ExporterLink> made;
        if (links_.find(key) == nullptr) {
            const Unlock unlocked(mutex);
            UMF_TRY(ExporterLink::connect(route).store(&made));
        }
        ExporterLink* link = links_.find(key);
        if (link == nullptr) {
            link = made.release();
            link->key = key;
            links_.insert(*link);
            all_links_.push_back(*link);
        }
        ++link->users;
        return link;
    }

    void release_link(ExporterLink& link) {
        if (--link.users == 0) {
            links_.remove(link);
            all_links_.remove(link);
            delete &link;
        }
    }

    // Gives the mapping ready and, unless others have blocks open in it, idle.
    Result<Mapping*> provide_mapping(Owned<Mapping> prepared, ExporterLink& link) {
        Backoff backoff;
        while (Mapping* rival = mappings_.find(prepared->key)) {
            if (rival->phase == Mapping::Phase::Ready) {
                return rival;
            }
            const Unlock unlocked(mutex);
            backoff.pause();
        }
        if (prepared->pins) {
            UMF_TRY(link.hold(prepared->slot, prepared->generation));
            prepared->pin_epoch = fork_epoch();
            pinning_count_.fetch_add(1);
        }
        Mapping& mapping = *prepared.release();
        mapping.exporter = &link;
        ++link.users;
        mappings_.insert(mapping);
        all_mappings_.push_back(mapping);
        while (limit.value_or(0) != 0 && ready_count_ >= *limit && !idle_.empty()) {
            evict(*idle_.first());
        }
        umf_result_t result = kOk;
        {
            const Unlock unlocked(mutex);
            result = mapping.map().store(&mapping.range);
        }
        if (result != kOk) {
            mappings_.remove(mapping);
            destroy(mapping);
            return result;
        }
        mapping.phase = Mapping::Phase::Ready;
        mapping.last_opened = opens_;
        by_address_.insert(mapping);
        ++ready_count_;
        enter_idle(mapping);
        return &mapping;
    }

    UMF_INLINE void enter_idle(Mapping& mapping) {
        Mapping* previous = idle_.last();
        while (previous != nullptr && previous->last_opened > mapping.last_opened) {
            previous = previous->in_queue.previous;
        }
        idle_.insert_after(previous, mapping);
        ++idle_count_;
    }

    UMF_INLINE void leave_idle(Mapping& mapping) {
        idle_.remove(mapping);
        --idle_count_;
    }

    UMF_INLINE void rest(Mapping& mapping) {
        enter_idle(mapping);
        if (is_dead(mapping)) [[unlikely]] {
            evict(mapping);
        } else if (!limit && idle_count_ > kDefaultIdleMappings) [[unlikely]] {
            evict(*idle_.first());
        }
    }

    UMF_NOINLINE void evict(Mapping& mapping) {
        MappingQueue leaving;
        leave_idle(mapping);
        dismiss(mapping, leaving);
        report_cleanup(unmap_all(leaving));
    }

    void dismiss(Mapping& mapping, MappingQueue& leaving) {
        mapping.phase = Mapping::Phase::Closing;
        mappings_.remove(mapping);
        by_address_.remove(mapping);
        --ready_count_;
        leaving.push_back(mapping);
    }

    umf_result_t unmap_all(MappingQueue& leaving) {
        umf_result_t result = kOk;
        while (Mapping* mapping = leaving.pop_front()) {
            {
                const Unlock unlocked(mutex);
                keep_first_failure(result, mapping->unmap());
            }
            destroy(*mapping);
        }
        return result;
    }

    void destroy(Mapping& mapping) {
        if (mapping.pin_epoch == fork_epoch()) {
            mapping.exporter->let_go(mapping.slot);
        }
        pinning_count_.fetch_sub(mapping.pins ? 1 : 0);
        all_mappings_.remove(mapping);
        release_link(*mapping.exporter);
        delete &mapping;
    }

    HashTable<Mapping> mappings_;
    AddressTree<OpenBlock> open_blocks_;
    Owned<OpenBlock> spare_block_;
    // The least recently opened first.
    MappingQueue idle_;
    size_t idle_count_ = 0;
    size_t ready_count_ = 0;
    uint64_t opens_ = 0;
    std::atomic<size_t> pinning_count_{0};
    AddressTree<Mapping> by_address_;
    List<Mapping, &Mapping::in_all> all_mappings_;
    HashTable<ExporterLink> links_;
    List<ExporterLink, &ExporterLink::link> all_links_;
};

constinit Immortal<Importer> importer;
constinit ForkHandler fork_handler{.in_child = [] { importer->after_fork_in_child(); }};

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
    on_fork(fork_handler);
    const Lock lock(importer->mutex);
    return importer->open(opener, parsed);
}

umf_result_t close_block(const void* pointer) {
    const Lock lock(importer->mutex);
    return importer->close(address_of(pointer));
}

Properties* find_mapping(const void* pointer) {
    const Lock lock(importer->mutex);
    Mapping* mapping = importer->mapping_at(address_of(pointer));
    return mapping != nullptr ? &mapping->properties : nullptr;
}

void for_each_open_block(FunctionRef<void(const Pool*, Range)> visit) {
    const Lock lock(importer->mutex);
    for (const OpenBlock& block : importer->open_blocks()) {
        visit(block.mapping->opener.pool, block.range);
    }
}

umf_result_t close_mappings_of(Pool& pool) {
    const Lock lock(importer->mutex);
    return importer->close_all_of(pool);
}

void drop_dead_mappings() {
    const Lock lock(importer->mutex);
    importer->sweep();
}

void drop_dead_mappings_if_pinning() {
    if (importer->pinning()) [[unlikely]] {
        drop_dead_mappings();
    }
}

umf_result_t drop_idle_mappings() {
    const Lock lock(importer->mutex);
    return importer->close_idle([](const Mapping& /*mapping*/) { return true; });
}

void set_mapping_limit(std::optional<size_t> limit) {
    const Lock lock(importer->mutex);
    importer->limit = limit;
}

} // namespace umf::ipc
