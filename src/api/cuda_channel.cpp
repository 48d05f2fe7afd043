#include "api/channel_end.hpp"
#include "provider/cuda/channel_stream.hpp"

#include <umf/ext/cuda_channel.h>

using namespace umf;

umf_result_t umfxCUDAChannelSend(umfx_channel_handle_t sender, const void* block, size_t size,
                                 const void* header, size_t header_size, uint32_t flags,
                                 int64_t timeout_ms, CUstream stream) {
    cuda::ChannelStream order;
    UMF_TRY(order.enter(stream));
    return api::send(sender, block, size, header, header_size, flags, timeout_ms, &order);
}

umf_result_t umfxCUDAChannelReceive(umfx_channel_handle_t receiver, umfx_message_t* message,
                                    int64_t timeout_ms, CUstream stream) {
    cuda::ChannelStream order;
    UMF_TRY(order.enter(stream));
    // What is left of senders that have gone would otherwise pile up until the close.
    ipc::channel::LaneMemory::end_retired();
    return api::receive(receiver, message, timeout_ms, &order);
}

umf_result_t umfxCUDAChannelRelease(void* block, CUstream stream) {
    cuda::ChannelStream order;
    UMF_TRY(order.enter(stream));
    return block != nullptr ? ipc::channel::Inlet::release(block, order) : kOk;
}
