// The disjoint pool's control leaves.
#include "pool/disjoint_pool.hpp"

namespace umf {
namespace {

using ctl::Fit;
using heap::ClassCounters;

struct Counter {
    const char* path;
    int least_trace;
    size_t (*read)(const ClassCounters&);
};

template <size_t ClassCounters::*kField>
size_t field(const ClassCounters& counters) {
    return counters.*kField;
}

constexpr Counter kCounters[] = {
    {"stats.curr_slabs_in_use", 1, field<&ClassCounters::slabs_in_use>},
    {"stats.curr_slabs_in_pool", 1, field<&ClassCounters::slabs_retained>},
    {"stats.max_slabs_in_use", 1, field<&ClassCounters::most_slabs_in_use>},
    {"stats.max_slabs_in_pool", 1, field<&ClassCounters::most_slabs_retained>},
    {"stats.alloc_num", 2, field<&ClassCounters::blocks_taken>},
    {"stats.free_num", 2, field<&ClassCounters::blocks_returned>},
    {"stats.alloc_pool_num", 2,
     [](const ClassCounters& counters) { return counters.blocks_taken - counters.slabs_made; }},
};

const Counter* find_counter(const ctl::Query& query) {
    const Counter* found = std::find_if(std::begin(kCounters), std::end(kCounters),
                                        [&](const Counter& one) { return query.is(one.path); });
    return found != std::end(kCounters) ? found : nullptr;
}

umf_result_t sum_counter(const ctl::Query& query, const Counter& counter, heap::SlabHeap& slabs,
                         Range classes, int trace) {
    UMF_TRY(query.check_read<size_t>(Fit::Exact));
    if (trace <= 0) {
        return fail(kNotSupported, "%s needs a trace level above 0", counter.path);
    }
    size_t sum = 0;
    for (size_t index = classes.base; index < classes.end(); ++index) {
        sum += counter.read(slabs.counters(index));
    }
    return query.read_only(trace >= counter.least_trace ? sum : 0);
}

} // namespace

template <class T>
umf_result_t DisjointPool::parameter_leaf(const ctl::Query& query, T& parameter) {
    if (query.reads()) {
        return query.read_only(parameter, Fit::Exact);
    }
    auto value = query.written<T>(Fit::Exact);
    UMF_TRY(value);
    if (settled_ || slabs_.slab_bytes() != 0) {
        return fail(kNotSupported, "a live pool's parameters are fixed; set a default instead");
    }
    if (static_cast<void*>(&parameter) == &params_.min_bucket_size) {
        UMF_TRY(DisjointParams::check_min_bucket_size(static_cast<size_t>(*value)));
    }
    parameter = *value;
    reconfigure_ = true;
    return kOk;
}

umf_result_t DisjointPool::post_initialize() {
    if (settled_.exchange(true) || !reconfigure_ || slabs_.slab_bytes() != 0) {
        return kOk;
    }
    return configure();
}

umf_result_t DisjointPool::answer_for_bucket(ctl::Query query) {
    const auto index = query.take_index();
    if (query.is("count")) {
        return index ? fail(kInvalidArgument, "buckets.count takes no index")
                     : query.read_only(classes_.size(), Fit::Exact);
    }
    const Counter* counter = find_counter(query);
    if (counter == nullptr && !query.is("size")) {
        return kInvalidPath;
    }
    if (index.value_or(SIZE_MAX) >= classes_.size()) {
        return fail(kInvalidArgument, "buckets needs an index below %zu", classes_.size());
    }
    return counter != nullptr ? sum_counter(query, *counter, slabs_, {*index, 1}, params_.trace)
                              : query.read_only(classes_[*index].block_size, Fit::Exact);
}

umf_result_t DisjointPool::control(const ctl::Query& query) {
    if (query.is("params.slab_min_size")) {
        return parameter_leaf(query, params_.slab_min_size);
    }
    if (query.is("params.max_poolable_size")) {
        return parameter_leaf(query, params_.max_poolable_size);
    }
    if (query.is("params.capacity")) {
        return parameter_leaf(query, params_.capacity);
    }
    if (query.is("params.min_bucket_size")) {
        return parameter_leaf(query, params_.min_bucket_size);
    }
    if (query.is("params.pool_trace")) {
        return parameter_leaf(query, params_.trace);
    }
    if (query.is("stats.used_memory")) {
        return query.read_only(slabs_.usage().live_bytes, Fit::Exact);
    }
    if (query.is("stats.reserved_memory")) {
        return query.read_only(slabs_.slab_bytes(), Fit::Exact);
    }
    if (const Counter* counter = find_counter(query)) {
        return sum_counter(query, *counter, slabs_, {0, classes_.size()}, params_.trace);
    }
    ctl::Query inner(query);
    return inner.enter("buckets") ? answer_for_bucket(inner) : kInvalidPath;
}

} // namespace umf
