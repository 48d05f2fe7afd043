#include "ipc/mapping_cache.hpp"

namespace umf::ipc {

constinit Mutex imports_mutex;

Result<MappingCache::LinkInUse> MappingCache::use_link(const Route& route, bool even_if_dead) {
    const HashKey key{route.nonce, route.secret};
    const ExporterLink* known = links_.find(key);
    if (!even_if_dead && known != nullptr && known->exporter_state() == os::LifeSign::Dead) {
        return known->fail_stale();
    }
    LinkInUse use;
    UMF_TRY(PeerObject::of(route).store(&use.object));
    {
        const Unlock unlocked(imports_mutex);
        UMF_TRY(use.object.borrow().store(&use.table));
    }
    use.link = links_.find(key);
    if (use.link == nullptr) {
        auto share = PeerObject::of(route);
        UMF_TRY(share);
        auto made = ExporterLink::create(route, std::move(*share), use.table.handle());
        UMF_TRY(made);
        use.link = made->release();
        use.link->key = key;
        links_.insert(*use.link);
        all_links_.push_back(*use.link);
    }
    ++use.link->users;
    return use;
}

Result<MappingCache::LinkInUse> MappingCache::use_link_to_hold(const HandleHeader& header,
                                                               bool needs_table) {
    LinkInUse use;
    use.link = links_.find({header.table.nonce, header.table.secret});
    if (use.link != nullptr && !needs_table && use.link->life_sign() == os::LifeSign::Alive &&
        use.link->try_hold(header.block_slot, header.block_generation)) {
        ++use.link->users;
        return use;
    }
    UMF_TRY(use_link(header.table).store(&use));
    const umf_result_t held =
        use.link->hold(use.table.handle(), header.block_slot, header.block_generation);
    if (held != kOk) {
        release(*use.link);
        return held;
    }
    return use;
}

void MappingCache::release(ExporterLink& link) {
    if (--link.users == 0) {
        links_.remove(link);
        all_links_.remove(link);
        delete &link;
    }
}

umf_result_t MappingCache::enlist(Mapping& mapping) {
    mapping.imports = imports_of(mapping.opener.pool);
    if (mapping.imports == nullptr) {
        auto made = make<PoolImports>();
        UMF_TRY(made);
        mapping.imports = made->release();
        mapping.imports->key = address_of(mapping.opener.pool);
        by_pool_.insert(*mapping.imports);
    }
    mapping.imports->mappings.push_back(mapping);
    by_key_.insert(mapping);
    all_.push_back(mapping);
    ++mapping.exporter->users;
    pinning_count_.fetch_add(mapping.pins ? 1 : 0);
    return kOk;
}

void MappingCache::unlist(Mapping& mapping) {
    pinning_count_.fetch_sub(mapping.pins ? 1 : 0);
    all_.remove(mapping);
    mapping.imports->mappings.remove(mapping);
    if (mapping.imports->mappings.empty()) {
        by_pool_.remove(*mapping.imports);
        delete mapping.imports;
    }
    settled_.notify_all();
}

Result<Mapping*> MappingCache::provide(Owned<Mapping> prepared, const LinkInUse& use) {
    while (Mapping* rival = by_key_.find(prepared->key)) {
        if (rival->phase == Mapping::Phase::Ready) {
            return rival;
        }
        settled_.wait(imports_mutex);
    }
    prepared->exporter = use.link;
    UMF_TRY(enlist(*prepared));
    Mapping& mapping = *prepared.release();
    umf_result_t result = kOk;
    if (mapping.pins) {
        result = use.link->hold(use.table.handle(), mapping.slot, mapping.generation);
        mapping.pinned_by = result == kOk ? ProcessStamp() : ProcessStamp::none();
    }
    if (result == kOk) {
        while (limit_.value_or(0) != 0 && ready_count_ >= *limit_ && !idle_.empty()) {
            evict(*idle_.first());
        }
        const Unlock unlocked(imports_mutex);
        result = mapping.map().store(&mapping.range);
    }
    if (result != kOk) {
        by_key_.remove(mapping);
        destroy(mapping);
        return result;
    }
    mapping.phase = Mapping::Phase::Ready;
    mapping.last_opened = opens_;
    by_address_.insert(mapping);
    ++ready_count_;
    enter_idle(mapping);
    settled_.notify_all();
    return &mapping;
}

bool MappingCache::any_idle(Choice chosen) const {
    for (Mapping& mapping : idle_) {
        if (chosen(mapping)) {
            return true;
        }
    }
    return false;
}

umf_result_t MappingCache::close_idle(Choice chosen) {
    Queue leaving;
    for (Mapping& mapping : idle_) {
        if (chosen(mapping)) {
            dismiss(mapping, leaving);
        }
    }
    return unmap_all(leaving);
}

bool MappingCache::notice_dead_exporters() {
    bool any = false;
    for (ExporterLink& link : all_links_) {
        if (!link.seen_dead && link.exporter_state() == os::LifeSign::Dead) {
            any = link.seen_dead = true;
        }
    }
    return any;
}

void MappingCache::close_dead() {
    bool changed = notice_dead_exporters();
    for (ExporterLink& link : all_links_) {
        changed |= link.has_revoked_windows();
    }
    if (changed) {
        report_cleanup(close_idle([](Mapping& mapping) { return mapping.is_dead(); }));
    }
}

umf_result_t MappingCache::close_all_of(const Pool& pool) {
    Queue leaving;
    if (const PoolImports* imports = imports_of(&pool)) {
        for (Mapping& mapping : imports->mappings) {
            if (mapping.phase == Mapping::Phase::Ready) {
                dismiss(mapping, leaving);
            }
        }
    }
    const umf_result_t result = unmap_all(leaving);
    // Another thread may be evicting one, through this pool's provider.
    while (imports_of(&pool) != nullptr) {
        settled_.wait(imports_mutex);
    }
    return result;
}

void MappingCache::evict(Mapping& mapping) {
    Queue leaving;
    dismiss(mapping, leaving);
    report_cleanup(unmap_all(leaving));
}

void MappingCache::dismiss(Mapping& mapping, Queue& leaving) {
    leave_idle(mapping);
    mapping.phase = Mapping::Phase::Closing;
    by_key_.remove(mapping);
    by_address_.remove(mapping);
    --ready_count_;
    leaving.push_back(mapping);
}

umf_result_t MappingCache::unmap_all(Queue& leaving) {
    umf_result_t result = kOk;
    while (Mapping* mapping = leaving.pop_front()) {
        {
            const Unlock unlocked(imports_mutex);
            keep_first_failure(result, mapping->unmap());
        }
        destroy(*mapping);
    }
    return result;
}

void MappingCache::destroy(Mapping& mapping) {
    if (!mapping.pinned_by.inherited()) {
        mapping.exporter->let_go(mapping.slot);
    }
    unlist(mapping);
    release(*mapping.exporter);
    delete &mapping;
}

void MappingCache::for_each_link(void (ExporterLink::*step)()) {
    for (ExporterLink& link : all_links_) {
        (link.*step)();
    }
}

// What they were opening or closing is left as it lies, out of every list.
void MappingCache::forget_other_threads(FunctionRef<void()> recount) {
    for (ExporterLink& link : all_links_) {
        link.forget_holds();
        link.users = 1;
    }
    recount();
    for (Mapping& mapping : all_) {
        if (mapping.phase == Mapping::Phase::Ready) {
            ++mapping.exporter->users;
            continue;
        }
        if (mapping.phase == Mapping::Phase::Opening) {
            by_key_.remove(mapping);
        }
        unlist(mapping);
    }
    for (ExporterLink& link : all_links_) {
        release(link);
    }
}

} // namespace umf::ipc
