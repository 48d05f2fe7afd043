// The events of one device, for memory snapshots and for PyTorch's trackers.
#pragma once

#include "pytorch.hpp"

#include <bitset>
#include <deque>

namespace umf::torch {

// Its owner does the locking.
class History {
public:
    struct Settings {
        bool enabled = false;
        caching::CreateContextFn gather = nullptr;
        size_t most_entries = 1;
        RecordContext when = RecordContext::NEVER;
        bool clear = false;
        // By TraceEntry::Action.
        std::bitset<32> skipped;
    };

    // What PyTorch has asked to be put into the calling thread's entries.
    struct Labels {
        std::vector<std::string> compilations;
        std::string metadata;
    };
    static Labels& labels();

    explicit History(DeviceIndex device) : device_(device) {}

    void configure(const Settings& settings, std::vector<Range> ranges);
    void attach(caching::AllocatorTraceTracker tracker) { trackers_.push_back(std::move(tracker)); }
    bool is_enabled() const { return settings_.enabled; }

    // It may take Python's lock, so the owner's must not be held.
    Context gather(RecordContext level) const {
        return when_.load() >= level ? gather_.load()() : nullptr;
    }

    void record(TraceEntry::Action action, uintptr_t address, const Block& block) {
        if (settings_.enabled || !trackers_.empty()) {
            add(action, address, block);
        }
    }

    // The pool does not tell when it moves memory. So its ranges are compared with the last ones,
    // and the difference is recorded as mapped and unmapped.
    void note_ranges(std::vector<Range> ranges, const Context& context);
    bool has_seen(uintptr_t address, const Block& block) const;

    const std::deque<TraceEntry>& entries() const { return entries_; }

private:
    void add(TraceEntry::Action action, uintptr_t address, const Block& block);
    void record_missing(TraceEntry::Action action, const std::vector<Range>& wanted,
                        const std::vector<Range>& present, const Context& context);

    const DeviceIndex device_;
    Settings settings_;
    std::atomic<RecordContext> when_{RecordContext::NEVER};
    // Never reset, since gather() reads the two apart.
    std::atomic<caching::CreateContextFn> gather_{nullptr};
    std::deque<TraceEntry> entries_;
    std::vector<Range> ranges_;
    std::vector<caching::AllocatorTraceTracker> trackers_;
};

} // namespace umf::torch
