#include "topology/memspace.hpp"

#include <atomic>

using namespace umf;

Owned<umf_memtarget_t>* umf_memspace_t::find(unsigned id) const {
    auto* found = std::find_if(targets.begin(), targets.end(),
                               [id](const auto& target) { return target->id == id; });
    return found != targets.end() ? found : nullptr;
}

umf_result_t umf_memspace_t::append(unsigned id) {
    auto target = make<umf_memtarget_t>();
    UMF_TRY(target);
    (*target)->id = id;
    return targets.push_back(std::move(*target));
}

umf_result_t umf_memspace_t::keep_if(FunctionRef<Result<bool>(const umf_memtarget_t&)> wanted) {
    Vector<bool> verdicts;
    UMF_TRY(verdicts.resize(targets.size()));
    for (size_t i = 0; i < verdicts.size(); ++i) {
        UMF_TRY(wanted(*targets[i]).store(&verdicts[i]));
    }
    size_t kept = 0;
    for (size_t i = 0; i < verdicts.size(); ++i) {
        if (verdicts[i]) {
            std::swap(targets[kept++], targets[i]);
        }
    }
    return targets.resize(kept);
}

namespace umf::topology {
namespace {

constinit std::atomic<const umf_memspace_t*> made[4] = {};

umf_result_t add_best(umf_memspace_t& memspace, std::span<const Node> all, Rating Node::*rating,
                      const char* what) {
    for (const Node& node : all) {
        const auto best = (node.*rating).best_node;
        if (best && memspace.find(*best) == nullptr) {
            UMF_TRY(memspace.append(*best));
        }
    }
    return memspace.targets.empty() ? refuse(kNotSupported, what) : kOk;
}

umf_result_t fill(umf_memspace_t& memspace, Predefined which) {
    auto all = nodes();
    UMF_TRY(all);
    if (which == Predefined::HighestBandwidth) {
        return add_best(memspace, *all, &Node::bandwidth, "the platform publishes no bandwidths");
    }
    if (which == Predefined::LowestLatency) {
        return add_best(memspace, *all, &Node::latency, "the platform publishes no latencies");
    }
    Vector<Node> ordered;
    UMF_TRY(ordered.assign(*all));
    if (which == Predefined::HighestCapacity) {
        std::sort(ordered.begin(), ordered.end(), [](const Node& one, const Node& other) {
            return one.capacity != other.capacity ? one.capacity > other.capacity
                                                  : one.id < other.id;
        });
    }
    for (const Node& node : ordered) {
        UMF_TRY(memspace.append(node.id));
    }
    return kOk;
}

} // namespace

Result<const Node*> find_node(unsigned id) {
    auto all = nodes();
    UMF_TRY(all);
    for (const Node& node : *all) {
        if (node.id == id) {
            return &node;
        }
    }
    return fail(kInvalidArgument, "this process can use no NUMA node %u", id);
}

const umf_memspace_t* predefined(Predefined which) {
    auto& slot = made[static_cast<size_t>(which)];
    const umf_memspace_t* known = slot.load();
    if (known != nullptr) {
        return known;
    }
    auto fresh = make<umf_memspace_t>();
    if (!fresh || fill(**fresh, which) != kOk) {
        return nullptr;
    }
    return slot.compare_exchange_strong(known, fresh->get()) ? fresh->release() : known;
}

bool is_predefined(const umf_memspace_t* memspace, Predefined which) {
    return made[static_cast<size_t>(which)].load() == memspace;
}

bool is_predefined(const umf_memspace_t* memspace) {
    return std::find(std::begin(made), std::end(made), memspace) != std::end(made);
}

} // namespace umf::topology
