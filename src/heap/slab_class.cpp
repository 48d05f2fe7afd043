#include "heap/slab_class.hpp"

namespace umf::heap {

void SlabClass::note_free_blocks() {
    const bool any = !partial_.empty() || !retained_.empty();
    if (any != may_have_free_blocks()) {
        has_free_blocks_.store(any, std::memory_order_relaxed);
    }
}

Slab* SlabClass::take_retained() {
    Slab* slab = retained_.pop_front();
    if (slab != nullptr) {
        --counters_.slabs_retained;
        counters_.slab_bytes -= slab->range.size;
        retained_together_.fetch_sub(1);
        if (limit_ != nullptr) {
            limit_->give_back(slab->range.size);
        }
    }
    return slab;
}

void SlabClass::start_using(Slab& slab) {
    slab.move_to(shard_);
    partial_.push_front(slab);
    counters_.slab_bytes += slab.range.size;
    counters_.most_slabs_in_use = std::max(counters_.most_slabs_in_use, ++counters_.slabs_in_use);
}

void SlabClass::retire(Slab& slab, SlabList& surplus) {
    partial_.remove(slab);
    --counters_.slabs_in_use;
    if (retained_together_.fetch_add(1) >= spec_.retained_slabs ||
        (limit_ != nullptr && !limit_->take(slab.range.size))) {
        retained_together_.fetch_sub(1);
        counters_.slab_bytes -= slab.range.size;
        surplus.push_back(slab);
        return;
    }
    retained_.push_front(slab);
    counters_.most_slabs_retained =
        std::max(counters_.most_slabs_retained, ++counters_.slabs_retained);
}

size_t SlabClass::take(std::span<LooseBlock> out, Slab* new_slab) {
    const Lock lock(mutex_);
    counters_.slabs_made += new_slab != nullptr ? 1 : 0;
    if (Slab* unused = new_slab == nullptr && partial_.empty() ? take_retained() : new_slab) {
        start_using(*unused);
    }
    size_t taken = 0;
    while (taken != out.size() && !partial_.empty()) {
        Slab& slab = *partial_.first();
        taken += slab.take(out.subspan(taken));
        slab.idle_periods = 0;
        if (slab.free_count() == 0) {
            partial_.remove(slab);
            full_.push_back(slab);
        }
    }
    counters_.blocks_taken += taken;
    taken_.add(shard_.live, taken * spec_.block_size);
    note_free_blocks();
    return taken;
}

size_t SlabClass::put(std::span<LooseBlock> blocks, SlabList& surplus) {
    const Lock lock(mutex_);
    size_t others = 0;
    for (auto block = blocks.begin(); block != blocks.end();) {
        const uintptr_t record = block->address;
        Slab& slab = *static_cast<Slab*>(pointer_to(record));
        if (!slab.is_in(&shard_)) {
            blocks[others++] = *block++;
            continue;
        }
        if (slab.free_count() == 0) {
            full_.remove(slab);
            partial_.push_back(slab);
        }
        do {
            slab.put(block->state);
        } while (++block != blocks.end() && block->address == record);
        slab.idle_periods = 0;
        if (slab.unused() && !slab.purging) {
            retire(slab, surplus);
        }
    }
    counters_.blocks_returned += blocks.size() - others;
    taken_.subtract(shard_.live, (blocks.size() - others) * spec_.block_size);
    note_free_blocks();
    return others;
}

bool SlabClass::give_slab_to(SlabClass& other) UMF_UNCHECKED_LOCKS {
    const bool first = shard_.index < other.shard_.index;
    const Lock first_lock(first ? mutex_ : other.mutex_);
    const Lock second_lock(first ? other.mutex_ : mutex_);
    // The last is the one that this shard would come to last.
    Slab* slab = partial_.last();
    if (slab != nullptr) {
        partial_.remove(*slab);
        --counters_.slabs_in_use;
        counters_.slab_bytes -= slab->range.size;
    } else if ((slab = take_retained()) == nullptr) {
        return false;
    }
    // Its blocks will come back to the other shard, whose caches go by this count.
    const size_t taken = (slab->block_count() - slab->free_count()) * spec_.block_size;
    other.taken_.add(other.shard_.live, taken);
    taken_.subtract(shard_.live, taken);
    other.start_using(*slab);
    note_free_blocks();
    other.note_free_blocks();
    return true;
}

void SlabClass::trim(size_t& keep, SlabList& surplus) {
    const Lock lock(mutex_);
    size_t kept = 0;
    for (; kept < counters_.slabs_retained && keep != 0; ++kept) {
        keep -= std::min(keep, spec_.slab_size);
    }
    while (counters_.slabs_retained > kept) {
        surplus.push_back(*take_retained());
    }
    note_free_blocks();
}

void SlabClass::purge_sparse_slabs(uint8_t idle_periods, size_t page,
                                   FunctionRef<void(Range)> purge, SlabList& surplus) {
    constexpr uint8_t kPurged = UINT8_MAX;
    const Lock lock(mutex_);
    Slab* chosen = nullptr;
    for (Slab& slab : partial_) {
        // The first is where refills go on.
        if ((idle_periods == 0 || &slab != partial_.first()) && slab.idle_periods != kPurged &&
            slab.free_count() >= slab.block_count() / 4 && slab.idle_periods++ >= idle_periods) {
            slab.idle_periods = kPurged;
            slab.purging = true;
            slab.next_to_purge = std::exchange(chosen, &slab);
            partial_.remove(slab);
            full_.push_back(slab);
        }
    }
    for (; chosen != nullptr; chosen = chosen->next_to_purge) {
        for (Range pages{chosen->range.base, 0};
             (pages = chosen->free_pages(pages.end(), page)).size != 0;) {
            const Unlock unlocked(mutex_);
            purge(pages);
        }
        chosen->purging = false;
        full_.remove(*chosen);
        partial_.push_back(*chosen);
        if (chosen->unused()) {
            retire(*chosen, surplus);
        }
    }
    note_free_blocks();
}

void SlabClass::take_all_slabs(SlabList& out) {
    size_t keep = 0;
    trim(keep, out);
    const Lock lock(mutex_);
    for (SlabList* list : {&partial_, &full_}) {
        while (Slab* slab = list->pop_front()) {
            out.push_back(*slab);
        }
    }
}

void SlabClass::for_each_slab_in_use(FunctionRef<void(Slab&)> visit) {
    const Lock lock(mutex_);
    for (const SlabList* list : {&partial_, &full_}) {
        for (Slab& slab : *list) {
            visit(slab);
        }
    }
}

ClassCounters SlabClass::counters() {
    const Lock lock(mutex_);
    return counters_;
}

} // namespace umf::heap
