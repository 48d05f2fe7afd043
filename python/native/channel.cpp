#include "heap.hpp"

#include <umf/ext/cuda_channel.h>

namespace umfx::python {
namespace {

// A sender or a receiver. Another thread may close it during a wait.
class End {
public:
    End(const std::string& name, bool sends, uint32_t flags, uint32_t depth)
        : read_only_((flags & UMFX_CHANNEL_READ_ONLY) != 0) {
        const umfx_channel_options_t options{.flags = flags, .depth = depth};
        const auto open = sends ? umfxChannelOpenSender : umfxChannelOpenReceiver;
        const char* text = c_string(name);
        umfx_channel_handle_t end = nullptr;
        python::check(without_gil([&] { return open(text, &options, &end); }));
        open_ = std::make_shared<Open>(nullptr, Owner(end));
    }

    void close() { open_.reset(); }

    void send(const Block* block, const nb::bytes& header, bool continues, Timeout timeout,
              uintptr_t stream) {
        const auto open = get();
        const void* text = header.data();
        const size_t length = header.size();
        const void* data = block != nullptr ? (*block)->data : nullptr;
        const size_t size = block != nullptr ? (*block)->size : 0;
        const uint32_t flags = continues ? UMFX_SEND_SAME_RECEIVER : 0;
        wait(timeout, [&, end = open->end.get()](int64_t wait_ms) {
            return stream != 0 ? umfxCUDAChannelSend(end, data, size, text, length, flags, wait_ms,
                                                     as_stream(stream))
                               : umfxChannelSend(end, data, size, text, length, flags, wait_ms);
        });
    }

    // A device block arrives once its contents are complete, so a sender's death can't spoil it.
    // The sender is 0 for a message that stays until there is an opener.
    nb::tuple receive(Timeout timeout) {
        const auto open = get();
        umfx_message_t message;
        wait(timeout, [&](int64_t wait_ms) {
            const umf_result_t result = umfxChannelReceive(open->end.get(), &message, wait_ms);
            if (result != UMFX_RESULT_NEEDS_OPENER) {
                return result;
            }
            message.block = nullptr;
            message.sender = 0;
            return UMF_RESULT_SUCCESS;
        });
        nb::object block = nb::none();
        if (message.block != nullptr) {
            const int device = Block::device_of(message.block, open->opener.get());
            block = Block::wrap({.data = message.block,
                                 .size = message.size,
                                 .read_only = read_only_ && device == kHost,
                                 .device = device,
                                 .stream = stream_,
                                 .pool = open->opener});
        }
        return nb::make_tuple(nb::bytes(message.header, message.header_size), block,
                              message.sender);
    }

    void set_opener(Heap& heap, uintptr_t stream) {
        const auto open = get();
        python::check(umfxChannelSetOpener(open->end.get(), heap.pool()->handle()));
        open->opener = heap.pool();
        stream_ = stream;
    }

    intptr_t wait_handle() const {
        intptr_t handle = 0;
        python::check(umfxChannelGetWaitHandle(get()->end.get(), &handle));
        return handle;
    }

    nb::dict statistics() const {
        umfx_channel_stats_t stats{};
        python::check(umfxChannelGetStats(get()->end.get(), &stats));
        nb::dict figures;
        figures["senders"] = stats.senders;
        figures["receivers"] = stats.receivers;
        figures["waiting"] = stats.waiting;
        figures["blocks"] = stats.blocks;
        figures["dropped"] = stats.dropped;
        figures["lost"] = stats.lost;
        return figures;
    }

private:
    using Owner = owner<umfx_channel_handle_t, umfxChannelClose>;

    struct Open {
        Open(std::shared_ptr<LivePool> pool, Owner opened)
            : opener(std::move(pool)), end(std::move(opened)) {}

        std::shared_ptr<LivePool> opener;
        Owner end;
    };

    std::shared_ptr<Open> get() const {
        if (open_ == nullptr) {
            raise(PyExc_ValueError, "the channel is closed");
        }
        return open_;
    }

    template <class Call>
    void wait(Timeout timeout, Call call) const {
        python::check(wait_for(timeout, call, [this] { get(); }));
    }

    // Calls that are under way share it.
    std::shared_ptr<Open> open_;
    bool read_only_;
    uintptr_t stream_ = 0;
};

} // namespace

void bind_channels(nb::module_& module) {
    using namespace nb::literals;
    module.attr("MAX_HEADER") = std::min(UMFX_CHANNEL_MAX_HEADER, UMFX_NAME_MAX_DESCRIPTION);
    module.attr("TO_ALL") = int{UMFX_CHANNEL_TO_ALL};
    module.attr("LATEST") = int{UMFX_CHANNEL_LATEST};
    module.attr("READ_ONLY") = int{UMFX_CHANNEL_READ_ONLY};
    module.attr("OUTLAST_SENDERS") = int{UMFX_CHANNEL_OUTLAST_SENDERS};
    nb::class_<End>(module, "End")
        .def(nb::init<const std::string&, bool, uint32_t, uint32_t>())
        .def("close", &End::close)
        .def("send", &End::send, "block"_a.none(), "header"_a, "continues"_a, "timeout"_a.none(),
             "stream"_a = 0)
        .def("receive", &End::receive, "timeout"_a.none())
        .def("set_opener", &End::set_opener)
        .def("wait_handle", &End::wait_handle)
        .def("statistics", &End::statistics);
}

} // namespace umfx::python
