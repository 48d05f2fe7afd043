#include "history.hpp"

#include <algorithm>

namespace umf::torch {
namespace {

auto first_ending_after(const std::vector<Range>& ranges, uintptr_t address) {
    return std::partition_point(ranges.begin(), ranges.end(), [&](const Range& range) {
        return range.address + range.size <= address;
    });
}

} // namespace

History::Labels& History::labels() {
    thread_local Labels labels;
    return labels;
}

void History::configure(const Settings& settings, std::vector<Range> ranges) {
    if (!settings_.enabled || !settings.enabled || settings.clear) {
        entries_.clear();
        ranges_ = std::move(ranges);
    }
    settings_ = settings;
    const bool gathers = settings.enabled && settings.gather != nullptr;
    if (gathers) {
        gather_ = settings.gather;
    }
    when_ = gathers ? settings.when : RecordContext::NEVER;
}

void History::add(TraceEntry::Action action, uintptr_t address, const Block& block) {
    const Labels& own = labels();
    TraceEntry entry(action, device_, address, block.requested, block.stream,
                     pool_id_of(block.heap), c10::getApproximateTime(),
                     settings_.when >= RecordContext::ALLOC ? block.context : nullptr,
                     own.compilations.empty() ? "N/A" : own.compilations.back(), own.metadata);
    for (const auto& tracker : trackers_) {
        tracker(entry);
    }
    if (settings_.enabled && !settings_.skipped[action]) {
        entry.time_.t_ = c10::getTime() / 1000;
        entries_.push_back(std::move(entry));
        while (entries_.size() > std::max<size_t>(settings_.most_entries, 1)) {
            entries_.pop_front();
        }
    }
}

void History::record_missing(TraceEntry::Action action, const std::vector<Range>& wanted,
                             const std::vector<Range>& present, const Context& context) {
    for (const Range& range : wanted) {
        const uintptr_t end = range.address + range.size;
        uintptr_t from = range.address;
        const auto record_up_to = [&](uintptr_t to) {
            if (to > from) {
                add(action, from, {.requested = to - from, .heap = range.heap, .context = context});
            }
        };
        for (auto other = first_ending_after(present, from);
             other != present.end() && other->address < end; ++other) {
            if (other->heap == range.heap && other->for_small_blocks == range.for_small_blocks) {
                record_up_to(other->address);
                from = other->address + other->size;
            }
        }
        record_up_to(end);
    }
}

void History::note_ranges(std::vector<Range> ranges, const Context& context) {
    record_missing(TraceEntry::SEGMENT_UNMAP, ranges_, ranges, context);
    record_missing(TraceEntry::SEGMENT_MAP, ranges, ranges_, context);
    ranges_ = std::move(ranges);
}

bool History::has_seen(uintptr_t address, const Block& block) const {
    const auto range = first_ending_after(ranges_, address);
    return range != ranges_.end() && range->heap == block.heap && range->address <= address &&
           address + block.size() <= range->address + range->size;
}

} // namespace umf::torch
