#include "heap/slab_class.hpp"

#include <algorithm>

namespace umf::heap {

void SlabClass::enter_partial(Slab& slab) {
    partial_.push_back(slab);
    if (slab.home != nullptr) {
        slab.in_home = {nullptr, std::exchange(slab.home->first_slab, &slab)};
        if (slab.in_home.next != nullptr) {
            slab.in_home.next->in_home.previous = &slab;
        }
    }
}

void SlabClass::leave_partial(Slab& slab) {
    partial_.remove(slab);
    if (slab.home != nullptr) {
        const auto [previous, next] = slab.in_home;
        (previous != nullptr ? previous->in_home.next : slab.home->first_slab) = next;
        if (next != nullptr) {
            next->in_home.previous = previous;
        }
    }
}

Slab* SlabClass::take_retained() {
    Slab* slab = retained_.pop_front();
    if (slab != nullptr) {
        --counters_.slabs_retained;
        if (limit_ != nullptr) {
            limit_->give_back(slab->range.size);
        }
    }
    return slab;
}

// The slab leaves its list.
Slab* SlabClass::choose(Bin* home, size_t tolerated_free_slabs) {
    Slab* slab = home != nullptr ? home->first_slab : partial_.first();
    if (slab == nullptr && retained_.empty() && !partial_.empty() &&
        free_in_partial_ > tolerated_free_slabs * partial_.first()->block_count()) {
        slab = partial_.first();
    }
    if (slab == nullptr) {
        return take_retained();
    }
    leave_partial(*slab);
    return slab;
}

size_t SlabClass::take(std::span<LooseBlock> out, Bin* home, size_t tolerated_free_slabs,
                       Slab* new_slab) {
    const Lock lock(mutex_);
    counters_.slabs_made += new_slab != nullptr ? 1 : 0;
    size_t taken = 0;
    for (Slab* slab = new_slab ? new_slab : choose(home, tolerated_free_slabs); slab != nullptr;) {
        if (slab->unused()) {
            free_in_partial_ += slab->block_count();
            counters_.most_slabs_in_use =
                std::max(counters_.most_slabs_in_use, ++counters_.slabs_in_use);
        }
        taken += slab->take(out.subspan(taken));
        slab->home = home;
        if (slab->free_count() == 0) {
            full_.push_back(*slab);
        } else {
            enter_partial(*slab);
        }
        const bool more = taken != out.size() && home != nullptr && home->first_slab != nullptr;
        slab = more ? choose(home, 0) : nullptr;
    }
    free_in_partial_ -= taken;
    counters_.blocks_taken += taken;
    return taken;
}

void SlabClass::retire(Slab& slab, SlabList& surplus) {
    free_in_partial_ -= slab.block_count();
    --counters_.slabs_in_use;
    if (counters_.slabs_retained >= spec_.retained_slabs ||
        (limit_ != nullptr && !limit_->take(slab.range.size))) {
        surplus.push_back(slab);
        return;
    }
    retained_.push_front(slab);
    counters_.most_slabs_retained =
        std::max(counters_.most_slabs_retained, ++counters_.slabs_retained);
}

void SlabClass::put(std::span<const LooseBlock> blocks, const void* heap, SlabList& surplus) {
    const Lock lock(mutex_);
    free_in_partial_ += blocks.size();
    counters_.blocks_returned += blocks.size();
    for (auto block = blocks.begin(); block != blocks.end();) {
        auto& slab = *static_cast<Slab*>(slab_map.find_owned(block->address, heap));
        if (slab.free_count() == 0) {
            full_.remove(slab);
            enter_partial(slab);
        }
        do {
            slab.put(block->state);
        } while (++block != blocks.end() && slab.has_state(block->state));
        if (slab.unused()) {
            leave_partial(slab);
            retire(slab, surplus);
        }
    }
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
