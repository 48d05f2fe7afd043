#include "block.hpp"

#include <umf/experimental/memory_properties.h>
#include <umf/ext/cuda_channel.h>

namespace umfx::python {
namespace {

nb::handle block_type;

umf_result_t release(const Block::Description& bytes, bool inherited) {
    const bool on_device = bytes.device != kHost;
    if (on_device && inherited) {
        // CUDA can't be called in a forked child.
        return UMF_RESULT_SUCCESS;
    }
    if (bytes.origin == Block::Origin::Named) {
        return umfxNameClose(bytes.name);
    }
    if (bytes.origin == Block::Origin::Opened || inherited) {
        // This waits for the stream, unless the block came through a channel.
        const auto in_order = [&] {
            return umfxCUDAChannelRelease(bytes.data, as_stream(bytes.stream));
        };
        return on_device ? without_gil(in_order) : umfCloseIPCHandle(bytes.data);
    }
    return on_device ? umfxCUDAStreamPoolFree(bytes.pool->stream_pool(), bytes.data,
                                              as_stream(bytes.stream))
                     : umfPoolFree(bytes.pool->handle(), bytes.data);
}

// NumPy asks for this before it lets an array be made writable.
int get_buffer(PyObject* self, Py_buffer* view, int flags) {
    const Block* block = nb::inst_ready(self) ? nb::inst_ptr<Block>(self) : nullptr;
    if (block == nullptr || (*block)->device != kHost) {
        view->obj = nullptr;
        PyErr_SetString(PyExc_BufferError, "the block is not in host memory");
        return -1;
    }
    return PyBuffer_FillInfo(view, self, (*block)->data, static_cast<Py_ssize_t>((*block)->size),
                             (*block)->read_only ? 1 : 0, flags);
}

} // namespace

Block::Index& Block::index() {
    // Blocks may outlive static objects.
    static auto* const blocks = new Index;
    return *blocks;
}

nb::object Block::wrap(Description bytes) {
    nb::object object;
    try {
        object = nb::inst_alloc(block_type);
    } catch (...) {
        report_cleanup(release(bytes, false));
        throw;
    }
    auto* block = new (nb::inst_ptr<Block>(object)) Block(std::move(bytes));
    nb::inst_mark_ready(object);
    block->entry_ = index().emplace(block->address(), std::pair(block, object.ptr()));
    return object;
}

int Block::device_of(const void* opened, const LivePool* opener) {
    umf_memory_properties_handle_t properties = nullptr;
    umf_memory_provider_handle_t through = nullptr;
    if (opener != nullptr &&
        umfGetMemoryPropertiesHandle(opened, &properties) == UMF_RESULT_SUCCESS) {
        umfGetMemoryProperty(properties, UMF_MEMORY_PROPERTY_PROVIDER_HANDLE, &through,
                             sizeof(void*));
    }
    return through != nullptr ? opener->device() : kHost;
}

nb::object Block::find(uintptr_t address, size_t size) {
    auto after = index().upper_bound(address);
    if (after == index().begin()) {
        return nb::none();
    }
    const auto [block, object] = (--after)->second;
    const size_t offset = address - block->address();
    const bool covers = offset <= (*block)->size && size <= (*block)->size - offset;
    return covers ? nb::borrow(object) : nb::none();
}

Block::~Block() {
    if (entry_ != index().end()) {
        index().erase(entry_);
    }
    report_cleanup(release(bytes_, made_in_.inherited()));
}

void bind_blocks(nb::module_& module) {
    static const PyType_Slot slots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(get_buffer)},
                                        {0, nullptr}};
    block_type =
        nb::class_<Block>(module, "Block", nb::type_slots(slots), nb::is_final())
            .def_prop_ro("address", &Block::address)
            .def_prop_ro("size", [](const Block& block) { return block->size; })
            .def_prop_ro("read_only", [](const Block& block) { return block->read_only; })
            .def_prop_ro("device", [](const Block& block) { return block->device; })
            .def_prop_ro("named", [](const Block& block) { return block->name != nullptr; });
    module.def("find_block", Block::find);
}

} // namespace umfx::python
