// Hand-overs, keepers and names.
#include "heap.hpp"

namespace umfx::python {
namespace {

nb::bytes hand_over(const Block& block) {
    umf_ipc_handle_t made = nullptr;
    size_t size = 0;
    python::check(without_gil([&] { return umfxIPCHandOver(block->data, &made, &size); }));
    const owner<umf_ipc_handle_t, umfPutIPCHandle> handle(made);
    return nb::bytes(handle.get(), size);
}

// Host memory needs no opener.
nb::object open_hand_over(const nb::bytes& handle, size_t size, bool read_only, Heap* opener,
                          uintptr_t stream) {
    Block::Description bytes{.size = size, .read_only = read_only, .stream = stream};
    umf_ipc_handler_handle_t handler = nullptr;
    if (opener != nullptr) {
        bytes.pool = opener->pool();
        bytes.device = opener->device();
        python::check(umfPoolGetIPCHandler(bytes.pool->handle(), &handler));
    }
    void* sent = const_cast<void*>(handle.data());
    const size_t length = handle.size();
    size_t available = size;
    const umf_result_t result = without_gil([&] {
        return handler != nullptr
                   ? umfOpenIPCHandle(handler, static_cast<umf_ipc_handle_t>(sent), &bytes.data)
                   : umfxIPCOpen(sent, length, read_only ? UMFX_IPC_OPEN_READ_ONLY : 0, &bytes.data,
                                 &available);
    });
    if (result == UMF_RESULT_ERROR_INVALID_ARGUMENT) {
        raise(PyExc_ValueError,
              std::string("the array that was sent is gone: ") + umfxLastErrorText());
    }
    python::check(result);
    bytes.size = std::min(size, available);
    return Block::wrap(std::move(bytes));
}

// An open name, until it becomes a block.
class Name {
public:
    Name(const std::string& name, Heap* opener, bool writable, bool create, Timeout timeout)
        : opener_(opener != nullptr ? opener->pool() : nullptr), writable_(writable) {
        const char* text = c_string(name);
        const uint32_t flags =
            (writable ? UMFX_NAME_WRITABLE : 0) | (create ? UMFX_NAME_CREATE : 0);
        umfx_named_block_t* named = nullptr;
        const umf_result_t result = wait_for(timeout, [&](int64_t wait_ms) {
            return umfxNameOpen(text, opener_ ? opener_->handle() : nullptr, flags, wait_ms,
                                &named);
        });
        python::check(result != UMFX_RESULT_NEEDS_OPENER ? result : UMF_RESULT_SUCCESS);
        named_ = decltype(named_)(named);
    }

    bool needs_opener() const { return !named_; }
    bool is_to_be_created() const { return get().ptr == nullptr; }

    void complete(const Block& block, const nb::bytes& description) {
        umfx_named_block_t* named = &get();
        const void* text = description.data();
        const size_t length = description.size();
        python::check(without_gil([&] {
            return umfxNameComplete(named, block->data, std::max(block->size, size_t{1}), text,
                                    length);
        }));
        if (block->device != kHost && !opener_) {
            opener_ = block->pool;
        }
    }

    nb::bytes description() const { return nb::bytes(get().description, get().description_size); }

    nb::object take_block() {
        const umfx_named_block_t& named = get();
        const int device = Block::device_of(named.ptr, opener_.get());
        return Block::wrap({.data = named.ptr,
                            .size = named.size,
                            .origin = Block::Origin::Named,
                            .read_only = !writable_ && device == kHost,
                            .device = device,
                            .pool = opener_,
                            .name = named_.release()});
    }

    void close() { python::check(named_ ? umfxNameClose(named_.release()) : UMF_RESULT_SUCCESS); }

private:
    umfx_named_block_t& get() const {
        if (!named_) {
            raise(PyExc_ValueError, "the name is closed");
        }
        return *named_.get();
    }

    std::shared_ptr<LivePool> opener_;
    bool writable_;
    owner<umfx_named_block_t*, umfxNameClose> named_;
};

} // namespace

void bind_sharing(nb::module_& module) {
    using namespace nb::literals;
    module.def("hand_over", hand_over);
    module.def("open_hand_over", open_hand_over, "handle"_a, "size"_a, "read_only"_a,
               "opener"_a = nb::none(), "stream"_a = 0);
    module.def("start_keeper", [] {
        uint64_t id = 0;
        python::check(umfxIPCStartKeeper(&id));
        return id;
    });
    module.def("use_keeper", [](uint64_t id) { python::check(umfxIPCUseKeeper(id)); });
    nb::class_<Name>(module, "Name")
        .def(nb::init<const std::string&, Heap*, bool, bool, Timeout>(), "name"_a,
             "opener"_a.none(), "writable"_a, "create"_a, "timeout"_a.none())
        .def_prop_ro("needs_opener", &Name::needs_opener)
        .def_prop_ro("is_to_be_created", &Name::is_to_be_created)
        .def_prop_ro("description", &Name::description)
        .def("complete", &Name::complete)
        .def("take_block", &Name::take_block)
        .def("close", &Name::close);
}

} // namespace umfx::python
