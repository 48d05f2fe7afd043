// What PyTorch shows of a device: statistics, snapshots, the profiler's columns and refusals.
#include "device.hpp"

#include <algorithm>

namespace umf::torch {
namespace {

using c10::CachingAllocator::format_size;
using c10::CachingAllocator::Stat;
using c10::CachingAllocator::StatArray;
using caching::DeviceStats;

// The places in a StatArray.
enum Part : size_t { kAll, kSmall, kLarge };
constexpr size_t kLargestSmall = 1 << 20;

// As with PyTorch's expandable segments, no memory counts as "inactive split".
constexpr StatArray DeviceStats::*kFigures[] = {
    &DeviceStats::allocation,      &DeviceStats::active,       &DeviceStats::segment,
    &DeviceStats::allocated_bytes, &DeviceStats::active_bytes, &DeviceStats::requested_bytes,
    &DeviceStats::reserved_bytes};
constexpr int64_t DeviceStats::*kCounts[] = {
    &DeviceStats::num_alloc_retries, &DeviceStats::num_ooms, &DeviceStats::num_sync_all_streams,
    &DeviceStats::num_device_alloc, &DeviceStats::num_device_free};

size_t current(const StatArray& figure) {
    return static_cast<size_t>(figure[kAll].current);
}

void set(Stat& stat, size_t value) {
    const auto before = static_cast<size_t>(stat.current);
    value >= before ? stat.increase(value - before) : stat.decrease(before - value);
}

void add_gap(caching::SegmentInfo& segment, size_t size) {
    if (size != 0) {
        segment.blocks.emplace_back().size = size;
    }
}

caching::SegmentInfo describe(const Range& range, const std::map<uintptr_t, const Block*>& live) {
    caching::SegmentInfo segment;
    segment.address = range.address;
    segment.total_size = range.size;
    segment.is_large = range.for_small_blocks == 0;
    segment.is_expandable = true;
    segment.owner_private_pool_id = pool_id_of(range.heap);
    const uintptr_t end = range.address + range.size;
    uintptr_t described = range.address;
    for (auto next = live.lower_bound(described); next != live.end() && next->first < end; ++next) {
        const Block& block = *next->second;
        add_gap(segment, next->first - described);
        caching::BlockInfo& info = segment.blocks.emplace_back();
        info.size = block.size();
        info.requested_size = block.requested;
        info.allocated = info.active = true;
        info.context_when_allocated = block.context;
        segment.requested_size += block.requested;
        segment.active_size = segment.allocated_size += block.size();
        described = next->first + block.size();
    }
    add_gap(segment, end - described);
    return segment;
}

} // namespace

void Device::add_block(void* pointer, Block block) {
    const auto address = reinterpret_cast<uintptr_t>(pointer);
    const bool changed = note_reserved();
    if (history_.is_enabled() && (changed || !history_.has_seen(address, block))) {
        note_ranges(block.context);
    }
    count(pointer, block, true);
    blocks_.emplace(pointer, std::move(block));
}

void Device::count(void* pointer, const Block& block, bool arrives) {
    const auto change = arrives ? &Stat::increase : &Stat::decrease;
    for (const Part part : {kAll, block.size() <= kLargestSmall ? kSmall : kLarge}) {
        (stats_.allocation[part].*change)(1);
        (stats_.active[part].*change)(1);
        (stats_.allocated_bytes[part].*change)(block.size());
        (stats_.active_bytes[part].*change)(block.size());
        (stats_.requested_bytes[part].*change)(block.requested);
    }
    const auto address = reinterpret_cast<uintptr_t>(pointer);
    history_.record(arrives ? TraceEntry::ALLOC : TraceEntry::FREE_REQUESTED, address, block);
    if (!arrives) {
        history_.record(TraceEntry::FREE_COMPLETED, address, block);
    }
    const auto size = static_cast<int64_t>(block.size());
    c10::reportMemoryUsageToProfiler(pointer, arrives ? size : -size,
                                     current(stats_.allocated_bytes),
                                     current(stats_.reserved_bytes), {c10::kCUDA, index_});
}

bool Device::note_reserved() {
    size_t mapped = 0;
    check(umfxCUDAMemoryProviderGetMappedBytes(provider_, &mapped, nullptr), "count the memory");
    const size_t before = current(stats_.reserved_bytes);
    if (mapped != before) {
        ++(mapped > before ? stats_.num_device_alloc : stats_.num_device_free);
        set(stats_.reserved_bytes[kAll], mapped);
    }
    return mapped != before;
}

std::vector<Range> Device::ranges() {
    std::vector<Range> all;
    for (size_t count = 64; pool_ != nullptr && count > all.size();) {
        all.resize(count);
        check(umfxCUDAStreamPoolListRanges(pool_, all.data(), all.size(), &count), "list memory");
        all.resize(std::min(count, all.size()));
    }
    return all;
}

void Device::note_ranges(const Context& context) {
    if (pool_ == nullptr) {
        return;
    }
    note_reserved();
    std::vector<Range> all = ranges();
    size_t small_bytes = 0;
    size_t small_ranges = 0;
    for (const Range& range : all) {
        small_bytes += range.for_small_blocks != 0 ? range.size : 0;
        small_ranges += range.for_small_blocks != 0 ? 1 : 0;
    }
    // A pool that sleeps has ranges, but no memory.
    small_bytes = std::min(small_bytes, current(stats_.reserved_bytes));
    set(stats_.reserved_bytes[kSmall], small_bytes);
    set(stats_.reserved_bytes[kLarge], current(stats_.reserved_bytes) - small_bytes);
    set(stats_.segment[kAll], all.size());
    set(stats_.segment[kSmall], small_ranges);
    set(stats_.segment[kLarge], all.size() - small_ranges);
    if (history_.is_enabled()) {
        history_.note_ranges(std::move(all), context);
    }
}

// Programs look for the first words, and some read the figures of the first three sentences.
Device::Shortage Device::describe_shortage(const Block& block) {
    umfx_cuda_stream_pool_stats_t now{};
    check(umfxCUDAStreamPoolGetStats(pool_, &now), "read the pool's figures");
    note_ranges(block.context);
    ++stats_.num_ooms;
    history_.record(TraceEntry::OOM, now.device_free_bytes, block);
    const size_t allocated = current(stats_.allocated_bytes);
    const size_t reserved = current(stats_.reserved_bytes);
    c10::reportOutOfMemoryToProfiler(static_cast<int64_t>(block.requested), allocated, reserved,
                                     {c10::kCUDA, index_});
    const auto allowed = static_cast<size_t>(fraction_ * static_cast<double>(total_bytes_));
    const auto less = [](size_t whole, size_t part) {
        return format_size(whole - std::min(whole, part));
    };
    return {allowed, now.device_free_bytes,
            c10::str("CUDA out of memory. Tried to allocate ", format_size(block.requested),
                     ". GPU ", int{index_}, " has a total capacity of ", format_size(total_bytes_),
                     " of which ", format_size(now.device_free_bytes), " is free. ",
                     fraction_ < 1 ? format_size(allowed) + " allowed; " : "",
                     "Of the allocated memory ", format_size(allocated),
                     " is allocated by PyTorch, and ", less(reserved, allocated),
                     " is reserved by PyTorch but unallocated. Of what is reserved, ",
                     format_size(now.private_bytes), " is in the pools of graphs and MemPool, and ",
                     format_size(now.pending_bytes),
                     " is freed but waits for a stream, a graph or another process. ",
                     "Other processes, CUDA and other libraries have ",
                     less(total_bytes_, now.device_free_bytes + reserved), ".")};
}

void Device::add_statistics(DeviceStats& stats) {
    const Lock lock(mutex_);
    note_ranges();
    for (const auto figure : kFigures) {
        for (const Part part : {kAll, kSmall, kLarge}) {
            for (const auto field : {&Stat::current, &Stat::peak, &Stat::allocated, &Stat::freed}) {
                (stats.*figure)[part].*field += (stats_.*figure)[part].*field;
            }
        }
    }
    for (const auto count : kCounts) {
        stats.*count += stats_.*count;
    }
}

void Device::for_each_figure(void (Stat::*reset)()) {
    const Lock lock(mutex_);
    note_ranges();
    for (const auto figure : kFigures) {
        for (Stat& stat : stats_.*figure) {
            (stat.*reset)();
        }
    }
}

void Device::reset_counts() {
    const Lock lock(mutex_);
    for (const auto count : kCounts) {
        stats_.*count = 0;
    }
}

// A segment has no stream, since all streams share the heap.
void Device::add_to_snapshot(MempoolId_t only, bool with_traces, caching::SnapshotInfo& snapshot) {
    const Lock lock(mutex_);
    note_ranges();
    std::map<uintptr_t, const Block*> live;
    for (const auto& [pointer, block] : blocks_) {
        live.emplace(reinterpret_cast<uintptr_t>(pointer), &block);
    }
    for (const Range& range : ranges()) {
        if (heap_of(only) == 0 || heap_of(only) == range.heap) {
            snapshot.segments.emplace_back(describe(range, live)).device = index_;
        }
    }
    if (with_traces && static_cast<size_t>(index_) < snapshot.device_traces.size()) {
        auto& trace = snapshot.device_traces[static_cast<size_t>(index_)];
        const auto ours =
            trace.insert(trace.end(), history_.entries().begin(), history_.entries().end());
        std::inplace_merge(trace.begin(), ours, trace.end(),
                           [](const auto& a, const auto& b) { return a.time_.t_ < b.time_.t_; });
    }
}

void Device::record_history(const History::Settings& settings) {
    const Lock lock(mutex_);
    history_.configure(settings, ranges());
}

void Device::attach(caching::AllocatorTraceTracker tracker) {
    const Lock lock(mutex_);
    history_.attach(std::move(tracker));
}

} // namespace umf::torch
