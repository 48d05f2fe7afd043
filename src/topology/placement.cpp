#include "topology/placement.hpp"

namespace umf::topology {
namespace {

umf_result_t check(const PlacementSpec& spec) {
    if (spec.mode > UMF_NUMA_MODE_LOCAL) {
        return fail(kInvalidArgument, "unknown NUMA mode %u", spec.mode);
    }
    const bool takes_nodes = spec.mode != UMF_NUMA_MODE_DEFAULT && spec.mode != UMF_NUMA_MODE_LOCAL;
    if (!takes_nodes && !spec.nodes.empty()) {
        return fail(kInvalidArgument, "the default and local NUMA modes take no list of nodes");
    }
    if (takes_nodes && spec.mode != UMF_NUMA_MODE_PREFERRED && spec.nodes.empty()) {
        return fail(kInvalidArgument, "NUMA mode %u needs a list of nodes", spec.mode);
    }
    for (const auto& [weight, target] : spec.partitions) {
        if (weight == 0) {
            return fail(kInvalidArgument, "the partition for node %u has weight 0", target);
        }
        if (std::find(spec.nodes.begin(), spec.nodes.end(), target) == spec.nodes.end()) {
            return fail(kInvalidArgument, "partition target %u is not in the node list", target);
        }
    }
    return kOk;
}

struct Position {
    uint64_t page = 0;
    bool is_inside_page = false;
};

// pages * part / whole, by long multiplication, as the product may not fit. part <= whole < 2^62.
Position position_of(uint64_t pages, uint64_t part, uint64_t whole) {
    uint64_t quotient = 0;
    uint64_t remainder = 0;
    for (auto bit = static_cast<int>(std::bit_width(pages)); bit-- != 0;) {
        remainder = 2 * remainder + (pages >> bit & 1) * part;
        quotient = 2 * quotient + remainder / whole;
        remainder %= whole;
    }
    return {quotient, remainder != 0};
}

} // namespace

umf_result_t check_list_length(size_t count) {
    return count <= kLongestList
               ? kOk
               : fail(kInvalidArgument, "a list of nodes or partitions has at most %zu entries",
                      kLongestList);
}

umf_result_t Placement::start(const PlacementSpec& spec, size_t page) {
    UMF_TRY(check(spec));
    mode_ = spec.mode;
    page_ = page;
    if (mode_ == UMF_NUMA_MODE_INTERLEAVE) {
        if (rounding_overflows(spec.part_size, page)) {
            return fail(kInvalidArgument, "a part size of %zu is too large", spec.part_size);
        }
        stripe_ = round_up(spec.part_size, page);
    }
    const bool weighted = mode_ == UMF_NUMA_MODE_SPLIT && !spec.partitions.empty();
    uint64_t sum = 0;
    for (size_t i = 0; i < (weighted ? spec.partitions.size() : spec.nodes.size()); ++i) {
        sum += weighted ? spec.partitions[i].weight : 1;
        UMF_TRY(nodes_.push_back(weighted ? spec.partitions[i].target : spec.nodes[i]));
        UMF_TRY(weight_sums_.push_back(sum));
    }
    return kOk;
}

bool Placement::spreads() const {
    return (mode_ == UMF_NUMA_MODE_INTERLEAVE || mode_ == UMF_NUMA_MODE_SPLIT) &&
           std::adjacent_find(nodes_.begin(), nodes_.end(), std::not_equal_to<>()) != nodes_.end();
}

umf_result_t Placement::place(Range pages, Binder bind) {
    const std::span<const unsigned> all(nodes_.data(), nodes_.size());
    switch (mode_) {
    case UMF_NUMA_MODE_BIND:
        return bind(pages, Policy::Bind, all);
    case UMF_NUMA_MODE_PREFERRED:
    case UMF_NUMA_MODE_LOCAL:
        return bind(pages, all.empty() ? Policy::Local : Policy::Prefer, all);
    case UMF_NUMA_MODE_INTERLEAVE:
        return stripe_ == 0 ? bind(pages, Policy::Interleave, all) : place_stripes(pages, bind);
    case UMF_NUMA_MODE_SPLIT:
        return place_shares(pages, bind);
    default:
        return kOk;
    }
}

umf_result_t Placement::place_stripes(Range pages, Binder bind) {
    uint64_t turn = bytes_placed_.fetch_add(pages.size) / stripe_;
    for (size_t done = 0; done < pages.size; ++turn) {
        const size_t size = std::min(stripe_, pages.size - done);
        UMF_TRY(bind({pages.base + done, size}, Policy::Bind, {&nodes_[turn % nodes_.size()], 1}));
        done += size;
    }
    return kOk;
}

// The pages that lie wholly in one share go to its target. A page in which shares end goes to the
// targets of all that touch it, which are consecutive.
umf_result_t Placement::place_shares(Range pages, Binder bind) const {
    const uint64_t count = pages.size / page_;
    const auto end_of = [&](size_t share) {
        return position_of(count, weight_sums_[share], weight_sums_.back());
    };
    size_t first = 0;
    for (uint64_t page = 0; page < count;) {
        size_t last = first;
        while (end_of(last).page <= page) {
            ++last;
        }
        const Position end = end_of(last);
        const uint64_t next = last == first ? end.page : page + 1;
        UMF_TRY(bind({pages.base + page * page_, (next - page) * page_}, Policy::Bind,
                     {&nodes_[first], last - first + 1}));
        first = end.page == next && !end.is_inside_page ? last + 1 : last;
        page = next;
    }
    return kOk;
}

} // namespace umf::topology
