#pragma once

#include "ipc/channel/receiver.hpp"
#include "ipc/channel/sender.hpp"

namespace umf::api {

// `Kind` is Sender or Receiver.
template <class Kind>
UMF_INLINE Result<Kind*> channel_end(umfx_channel_handle_t handle) {
    auto* end = static_cast<ipc::channel::End*>(handle);
    if (end == nullptr || end->role() != Kind::kRole) [[unlikely]] {
        return fail(kInvalidArgument, "this call needs a channel's %s end",
                    Kind::kRole == ipc::channel::Role::Sender ? "sending" : "receiving");
    }
    UMF_TRY(end->check_usable());
    return static_cast<Kind*>(end);
}

UMF_INLINE umf_result_t send(umfx_channel_handle_t handle, const void* block, size_t size,
                             const void* header, size_t header_size, uint32_t flags,
                             int64_t timeout_ms, ipc::channel::Stream* stream) {
    auto sender = channel_end<ipc::channel::Sender>(handle);
    UMF_TRY(sender);
    if ((flags & ~uint32_t{UMFX_SEND_GIVE | UMFX_SEND_SAME_RECEIVER}) != 0) {
        return fail(kInvalidArgument, "unknown flags in %#x", flags);
    }
    return (*sender)->send({block,
                            size,
                            {static_cast<const char*>(header), header_size},
                            (flags & UMFX_SEND_GIVE) != 0,
                            stream,
                            (flags & UMFX_SEND_SAME_RECEIVER) != 0},
                           timeout_ms);
}

UMF_INLINE umf_result_t receive(umfx_channel_handle_t handle, umfx_message_t* message,
                                int64_t timeout_ms, ipc::channel::Stream* stream) {
    auto receiver = channel_end<ipc::channel::Receiver>(handle);
    UMF_TRY(receiver);
    return message != nullptr ? (*receiver)->receive(*message, stream, timeout_ms) : fail_null();
}

} // namespace umf::api
