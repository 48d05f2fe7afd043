#include "api/channel_end.hpp"
#include "core/api_calls.hpp"
#include "observe/monitor.hpp"

using namespace umf;
using namespace umf::ipc::channel;

namespace {

template <class Kind>
umf_result_t open_end(const char* name, const umfx_channel_options_t* given,
                      umfx_channel_handle_t* end) {
    if (name == nullptr || end == nullptr) {
        return fail_null();
    }
    const umfx_channel_options_t options = given != nullptr ? *given : umfx_channel_options_t{};
    if (options.flags >= 2 * UMFX_CHANNEL_OUTLAST_SENDERS) {
        return fail(kInvalidArgument, "unknown flags in %#x", options.flags);
    }
    api::ensure_initialized();
    UMF_TRY(Kind::open(name, options).store(end));
    monitor::start_if_wanted();
    return kOk;
}

} // namespace

umf_result_t umfxChannelOpenSender(const char* name, const umfx_channel_options_t* options,
                                   umfx_channel_handle_t* sender) {
    return open_end<Sender>(name, options, sender);
}

umf_result_t umfxChannelOpenReceiver(const char* name, const umfx_channel_options_t* options,
                                     umfx_channel_handle_t* receiver) {
    return open_end<Receiver>(name, options, receiver);
}

umf_result_t umfxChannelSetOpener(umfx_channel_handle_t receiver, umf_memory_pool_handle_t opener) {
    auto end = api::channel_end<Receiver>(receiver);
    UMF_TRY(end);
    return opener != nullptr ? (*end)->set_opener(*Pool::from(opener)) : fail_null();
}

umf_result_t umfxChannelClose(umfx_channel_handle_t end) {
    if (end == nullptr) {
        return fail_null();
    }
    static_cast<End*>(end)->close();
    return kOk;
}

umf_result_t umfxChannelAllocate(umfx_channel_handle_t sender, umf_memory_pool_handle_t pool,
                                 size_t size, int64_t timeout_ms, void** block) {
    if (pool == nullptr || block == nullptr) {
        return fail_null();
    }
    auto end = api::channel_end<Sender>(sender);
    UMF_TRY(end);
    return (*end)->allocate(*Pool::from(pool), size, timeout_ms).store(block);
}

umf_result_t umfxChannelSend(umfx_channel_handle_t sender, const void* block, size_t size,
                             const void* header, size_t header_size, uint32_t flags,
                             int64_t timeout_ms) {
    return api::send(sender, block, size, header, header_size, flags, timeout_ms, nullptr);
}

umf_result_t umfxChannelReceive(umfx_channel_handle_t receiver, umfx_message_t* message,
                                int64_t timeout_ms) {
    return api::receive(receiver, message, timeout_ms, nullptr);
}

umf_result_t umfxChannelRelease(void* block) {
    return block != nullptr ? ipc::close_block(block) : kOk;
}

umf_result_t umfxChannelGetWaitHandle(umfx_channel_handle_t end, intptr_t* handle) {
    if (end == nullptr || handle == nullptr) {
        return fail_null();
    }
    UMF_TRY(static_cast<End*>(end)->check_usable());
    *handle = static_cast<End*>(end)->wait_handle();
    return kOk;
}

umf_result_t umfxChannelGetStats(umfx_channel_handle_t end, umfx_channel_stats_t* stats) {
    if (end == nullptr || stats == nullptr) {
        return fail_null();
    }
    UMF_TRY(static_cast<End*>(end)->check_usable());
    *stats = static_cast<End*>(end)->statistics();
    return kOk;
}
