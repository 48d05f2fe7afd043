#include "core/block_contents.hpp"

#include "utils/hash.hpp"
#include "utils/os/memory.hpp"

namespace umf {
namespace {

// From this size on, a block that was little used is purged instead of written to.
constexpr size_t kLeastPurgedZeros = 256 * kKiB;
constexpr size_t kSamples = 4;

// A long move gives its source back step by step, so that it never has two whole copies.
constexpr size_t kLeastPurgedMove = 8 * kMiB;
constexpr size_t kMoveStep = 2 * kMiB;

bool host_can_write(Regions& regions, const void* block) {
    const auto stated = regions.provider().traits().host_accessible;
    return stated ? *stated : regions.host_can_write(block);
}

Range whole_pages(Regions& regions, Range range) {
    const uintptr_t first = round_up(range.base, regions.purge_unit());
    return {first, std::max(round_down(range.end(), regions.purge_unit()), first) - first};
}

// How its last owner used the memory is the best guess at how the next one will.
bool was_mostly_unused(Range pages) {
    const size_t page = os::page_size();
    size_t unused = 0;
    for (size_t sample = 1; sample <= kSamples; ++sample) {
        const size_t offset = round_down(mix(pages.size + sample) % pages.size, page);
        const auto* bytes = static_cast<const char*>(pointer_to(pages.base + offset));
        unused += bytes[0] == 0 && std::memcmp(bytes, bytes + 1, page - 1) == 0 ? 1 : 0;
    }
    return 2 * unused >= kSamples;
}

umf_result_t zero_range(Regions& regions, Range range) {
    if (range.size == 0) {
        return kOk;
    }
    if (!host_can_write(regions, range.pointer())) {
        return regions.provider().fill_with_zeros(range);
    }
    const bool may_purge = range.size >= kLeastPurgedZeros && regions.provider().traits().purgeable;
    if (const Range pages = may_purge ? whole_pages(regions, range) : Range{};
        pages.size != 0 && was_mostly_unused(pages) && regions.purge(pages)) {
        std::memset(range.pointer(), 0, pages.base - range.base);
        range = {pages.end(), range.end() - pages.end()};
    }
    std::memset(range.pointer(), 0, range.size);
    return kOk;
}

} // namespace

umf_result_t zero_block(Regions& regions, Range block, Range clean) {
    clean = regions.provider().traits().zeroed ? overlap(clean, block) : Range{};
    if (clean.size == 0) {
        return zero_range(regions, block);
    }
    UMF_TRY(zero_range(regions, {block.base, clean.base - block.base}));
    return zero_range(regions, {clean.end(), block.end() - clean.end()});
}

umf_result_t move_contents(Regions& regions, Range from, void* to, bool may_purge_source) {
    if (!host_can_write(regions, to) || !host_can_write(regions, from.pointer())) {
        return regions.provider().copy(to, from.pointer(), from.size);
    }
    const bool purges = may_purge_source && from.size >= kLeastPurgedMove && regions.may_purge();
    for (Range step{from.base, 0}; step.end() != from.end();) {
        const uintptr_t end = purges ? round_down(step.end() + kMoveStep, kMoveStep) : from.end();
        step = {step.end(), std::min(end, from.end()) - step.end()};
        std::memcpy(static_cast<char*>(to) + (step.base - from.base), step.pointer(), step.size);
        if (const Range pages = purges ? whole_pages(regions, step) : Range{}; pages.size != 0) {
            regions.purge(pages);
        }
    }
    return kOk;
}

umf_result_t copy_between(Regions& source, Range from, Regions& target, void* to) {
    if (!host_can_write(target, to)) {
        return target.provider().copy(to, from.pointer(), from.size);
    }
    if (!host_can_write(source, from.pointer())) {
        return source.provider().copy(to, from.pointer(), from.size);
    }
    std::memcpy(to, from.pointer(), from.size);
    return kOk;
}

} // namespace umf
