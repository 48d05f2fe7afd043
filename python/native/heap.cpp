#include "heap.hpp"

#include <umf/ext/deferred.h>
#include <umf/ext/size.h>
#include <umf/ext/stats.h>

#include <nanobind/stl/vector.h>

#include <cstring>

namespace umfx::python {
namespace {

// A cache line, and what Arrow asks for.
constexpr size_t kAlignment = 64;

// From here on, filling takes longer than handing the GIL over.
constexpr size_t kLargeSize = size_t{1} << 20;

// The pool's size classes align such sizes without being asked, on its fastest path.
size_t padded(size_t size) {
    return size > SIZE_MAX / 2 ? size : (std::max(size, size_t{1}) + kAlignment - 1) & -kAlignment;
}

void* if_aligned(umf_memory_pool_handle_t pool, void* data) {
    if (reinterpret_cast<uintptr_t>(data) % kAlignment == 0) {
        return data;
    }
    python::check(umfPoolFree(pool, data));
    return nullptr;
}

template <class Call>
auto fill(size_t size, Call call) {
    return size >= kLargeSize ? without_gil(call) : call();
}

nb::dict statistics(Heap& heap) {
    const LivePool& pool = *heap.pool();
    python::check(umfxPoolCollect(pool.handle(), nullptr));
    umfx_pool_stats_t stats{};
    python::check(umfxPoolGetStats(pool.handle(), &stats));
    nb::dict figures;
    figures["live_blocks"] = stats.live_blocks;
    figures["live_bytes"] = stats.live_bytes;
    figures["held_blocks"] = stats.deferred_blocks;
    figures["held_bytes"] = stats.deferred_bytes;
    figures["unreceived"] = stats.unopened_hand_overs;
    figures["reserved_bytes"] = stats.reserved_bytes;
    figures["peak_reserved_bytes"] = stats.peak_reserved_bytes;
    return figures;
}

void trim(Heap& heap) {
    const LivePool& pool = *heap.pool();
    python::check(without_gil([&] {
        return pool.stream_pool() != nullptr ? umfxCUDAStreamPoolTrim(pool.stream_pool())
                                             : umfPoolTrimMemory(pool.handle(), 0);
    }));
}

} // namespace

Heap& Heap::default_heap() {
    // What was sent from it must last until the process ends.
    static auto* const heap = new Heap({});
    return *heap;
}

const std::shared_ptr<LivePool>& Heap::pool() {
    if (pool_ == nullptr || pool_->inherited()) {
        pool_ = LivePool::create(settings_);
    }
    return pool_;
}

nb::object Heap::wrap(void* data, size_t size, uintptr_t stream, nb::object stream_owner) {
    return Block::wrap({.data = data,
                        .size = size,
                        .origin = Block::Origin::Allocated,
                        .device = device(),
                        .stream = stream,
                        .stream_owner = std::move(stream_owner),
                        .pool = pool_});
}

nb::object Heap::allocate(size_t size, Timeout timeout, uintptr_t stream, nb::object stream_owner) {
    umf_memory_pool_handle_t source = pool()->handle();
    void* data = nullptr;
    const umf_result_t result = wait_for(timeout, [&](int64_t wait_ms) {
        if (wait_ms == 0 && device() == kHost) {
            data = if_aligned(source, umfPoolMalloc(source, padded(size)));
        } else if (wait_ms == 0) {
            const umf_result_t ordered = umfxCUDAStreamPoolMalloc(
                pool_->stream_pool(), padded(size), as_stream(stream), &data);
            if (ordered != UMF_RESULT_ERROR_OUT_OF_HOST_MEMORY || timeout == 0.0) {
                return ordered;
            }
        }
        return data != nullptr
                   ? UMF_RESULT_SUCCESS
                   : umfxPoolMallocWait(source, padded(size), kAlignment, wait_ms, &data);
    });
    if (result != UMF_RESULT_SUCCESS) {
        raise(PyExc_MemoryError,
              "can't allocate " + std::to_string(size) + " bytes: " + umfxLastErrorText());
    }
    return wrap(data, size, stream, std::move(stream_owner));
}

nb::object Heap::allocate_zeroed(size_t size, Timeout timeout) {
    umf_memory_pool_handle_t source = pool()->handle();
    void* data = fill(size, [&] { return umfPoolCalloc(source, 1, padded(size)); });
    if (if_aligned(source, data) != nullptr) {
        return wrap(data, size);
    }
    nb::object block = allocate(size, timeout);
    data = nb::cast<Block&>(block)->data;
    fill(size, [&] { return std::memset(data, 0, size); });
    return block;
}

void bind_heaps(nb::module_& module) {
    using namespace nb::literals;
    nb::class_<Heap>(module, "Heap")
        .def(
            "__init__",
            [](Heap* heap, std::optional<size_t> limit, std::vector<unsigned> nodes,
               bool interleave, const nb::bytes& file, int device) {
                Heap made(
                    {limit, std::move(nodes), interleave, {file.c_str(), file.size()}, device});
                made.pool();
                new (heap) Heap(std::move(made));
            },
            "limit"_a.none(), "numa_nodes"_a, "interleave"_a, "file"_a, "device"_a)
        .def_prop_ro("device", &Heap::device)
        .def("allocate", &Heap::allocate, "size"_a, "timeout"_a.none() = 0.0, "stream"_a = 0,
             "stream_owner"_a = nb::none())
        .def("owns", &Heap::owns)
        .def("statistics", statistics)
        .def("trim", trim);
    module.def("default_heap", Heap::default_heap, nb::rv_policy::reference);
    module.def("will_fill", [](const Block& block) {
        if (block->size >= kLargeSize) {
            python::check(without_gil([&] { return umfxWillFill(block->data, block->size); }));
        }
    });
    module.def("parse_size", [](const std::string& text) {
        size_t size = 0;
        python::check(umfxParseSize(c_string(text), &size));
        return size;
    });
}

} // namespace umfx::python
