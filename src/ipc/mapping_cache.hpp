#pragma once

#include "ipc/mapping.hpp"
#include "utils/mutex.hpp"

namespace umf::ipc {

// Guards the cache, its mappings and links, and the importer's open blocks. Methods that reach a
// peer or a provider drop it meanwhile, so that one stuck exporter delays nobody else.
extern UMF_HIDDEN constinit Mutex imports_mutex;

// What was opened through one pool, or with none. It goes with its last mapping.
struct PoolImports : metadata::Object {
    uint64_t key = 0;
    PoolImports* next_in_bucket = nullptr;
    List<Mapping, &Mapping::in_pool> mappings;
    Imported open;
};

// A process's mappings of exporters' windows, and its links to those exporters. A mapping with no
// open block is idle, and may be closed at any time.
class MappingCache {
public:
    using Choice = FunctionRef<bool(Mapping&)>;

    // A link that stays until release(), with its table's descriptor.
    struct LinkInUse {
        ExporterLink* link = nullptr;
        PeerObject object;
        PeerObject::Loan table;
    };

    UMF_INLINE Mapping* find_ready(HashKey key) const UMF_REQUIRES(imports_mutex) {
        Mapping* mapping = by_key_.find(key);
        return mapping != nullptr && mapping->phase == Mapping::Phase::Ready ? mapping : nullptr;
    }
    Mapping* containing(uintptr_t address) const UMF_REQUIRES(imports_mutex) {
        return by_address_.containing(address);
    }
    PoolImports* imports_of(const Pool* pool) const UMF_REQUIRES(imports_mutex) {
        return by_pool_.find(address_of(pool));
    }

    Result<LinkInUse> use_link(const Route& route, bool even_if_dead = false)
        UMF_REQUIRES(imports_mutex);
    // As that, with a hold on the handle's block. It borrows the descriptor only if the hold or the
    // caller needs it.
    Result<LinkInUse> use_link_to_hold(const HandleHeader& header, bool needs_table)
        UMF_REQUIRES(imports_mutex);
    void release(ExporterLink& link) UMF_REQUIRES(imports_mutex);

    // Gives the mapping ready and, unless others have blocks open in it, idle.
    Result<Mapping*> provide(Owned<Mapping> prepared, const LinkInUse& use)
        UMF_REQUIRES(imports_mutex);

    UMF_INLINE void count_open(Mapping& mapping) UMF_REQUIRES(imports_mutex) {
        mapping.last_opened = ++opens_;
    }
    uint64_t opens() const UMF_REQUIRES(imports_mutex) { return opens_; }

    UMF_INLINE void enter_idle(Mapping& mapping) UMF_REQUIRES(imports_mutex) {
        Mapping* previous = idle_.last();
        while (previous != nullptr && previous->last_opened > mapping.last_opened) {
            previous = previous->in_queue.previous;
        }
        idle_.insert_after(previous, mapping);
        ++idle_count_;
    }

    UMF_INLINE void leave_idle(Mapping& mapping) UMF_REQUIRES(imports_mutex) {
        idle_.remove(mapping);
        --idle_count_;
    }

    // For a mapping whose last block was closed.
    UMF_INLINE void keep_or_close(Mapping& mapping) UMF_REQUIRES(imports_mutex) {
        enter_idle(mapping);
        if (mapping.is_dead()) [[unlikely]] {
            evict(mapping);
        } else if (!limit_ && idle_count_ > kDefaultIdleMappings) [[unlikely]] {
            evict(*idle_.first());
        }
    }

    bool any_idle(Choice chosen) const UMF_REQUIRES(imports_mutex);
    umf_result_t close_idle(Choice chosen) UMF_REQUIRES(imports_mutex);
    void close_dead() UMF_REQUIRES(imports_mutex);

    // Sets `seen_dead` in the links that have earned it. True if there were any.
    bool notice_dead_exporters() UMF_REQUIRES(imports_mutex);

    // They must all be idle, or on their way out.
    umf_result_t close_all_of(const Pool& pool) UMF_REQUIRES(imports_mutex);

    void set_limit(std::optional<size_t> limit) UMF_REQUIRES(imports_mutex) { limit_ = limit; }

    // Whether some mapping holds its window even while idle.
    bool pinning() const { return pinning_count_.load(std::memory_order_relaxed) != 0; }

    void for_each_link(void (ExporterLink::*step)()) UMF_REQUIRES(imports_mutex);

    // For a forked child. Its links then have only the holds and users that `recount` gives them,
    // and their mappings.
    void forget_other_threads(FunctionRef<void()> recount) UMF_REQUIRES(imports_mutex);

private:
    using Queue = List<Mapping, &Mapping::in_queue>;
    static constexpr size_t kDefaultIdleMappings = 1024;

    umf_result_t enlist(Mapping& mapping) UMF_REQUIRES(imports_mutex);
    void unlist(Mapping& mapping) UMF_REQUIRES(imports_mutex);
    void evict(Mapping& mapping) UMF_REQUIRES(imports_mutex);
    void dismiss(Mapping& mapping, Queue& leaving) UMF_REQUIRES(imports_mutex);
    umf_result_t unmap_all(Queue& leaving) UMF_REQUIRES(imports_mutex);
    void destroy(Mapping& mapping) UMF_REQUIRES(imports_mutex);

    HashTable<Mapping> by_key_ UMF_GUARDED_BY(imports_mutex);
    // The least recently opened first.
    Queue idle_ UMF_GUARDED_BY(imports_mutex);
    size_t idle_count_ UMF_GUARDED_BY(imports_mutex) = 0;
    size_t ready_count_ UMF_GUARDED_BY(imports_mutex) = 0;
    uint64_t opens_ UMF_GUARDED_BY(imports_mutex) = 0;
    std::optional<size_t> limit_ UMF_GUARDED_BY(imports_mutex);
    std::atomic<size_t> pinning_count_{0};
    AddressTree<Mapping> by_address_ UMF_GUARDED_BY(imports_mutex);
    HashTable<PoolImports, uint64_t> by_pool_ UMF_GUARDED_BY(imports_mutex);
    List<Mapping, &Mapping::in_all> all_ UMF_GUARDED_BY(imports_mutex);
    HashTable<ExporterLink> links_ UMF_GUARDED_BY(imports_mutex);
    List<ExporterLink, &ExporterLink::link> all_links_ UMF_GUARDED_BY(imports_mutex);
    // A mapping has become ready, or has gone.
    Condition settled_;
};

} // namespace umf::ipc
