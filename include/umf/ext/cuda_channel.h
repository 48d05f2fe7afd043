/** @file
 *  Channels in the order of CUDA streams, so that the host waits for neither side's kernels. A NULL
 *  stream is as in umf/ext/cuda.h, and needs a current context. Either side may use the plain calls
 *  instead. In a build without CUDA every function here gives NOT_SUPPORTED. */
#ifndef UMFX_CUDA_CHANNEL_H
#define UMFX_CUDA_CHANNEL_H

#include <umf/ext/channel.h>
#include <umf/ext/cuda.h>

#ifdef __cplusplus
extern "C" {
#endif

/** As umfxChannelSend(), for a block that is ready once the work now in a stream has ended.
 *  @param sender as for umfxChannelSend()
 *  @param block likewise
 *  @param size likewise
 *  @param header likewise
 *  @param header_size likewise
 *  @param flags likewise
 *  @param timeout_ms likewise
 *  @param stream the stream
 *  @return as umfxChannelSend(); NOT_SUPPORTED while the stream is being captured into a graph */
umf_result_t umfxCUDAChannelSend(umfx_channel_handle_t sender, const void* block, size_t size,
                                 const void* header, size_t header_size, uint32_t flags,
                                 int64_t timeout_ms, struct CUstream_st* stream);

/** As umfxChannelReceive(), but the block is ready only for work that is put in the stream from now
 *  on. If its sender dies first, the stream goes on within a second, and the message counts as
 * lost.
 *  @param receiver as for umfxChannelReceive()
 *  @param message likewise
 *  @param timeout_ms likewise
 *  @param stream the stream
 *  @return as umfxChannelReceive(); NOT_SUPPORTED while the stream is being captured */
umf_result_t umfxCUDAChannelReceive(umfx_channel_handle_t receiver, umfx_message_t* message,
                                    int64_t timeout_ms, struct CUstream_st* stream);

/** As umfxChannelRelease(), but the block stays intact for the work now in a stream.
 *  @param block as for umfxChannelRelease()
 *  @param stream the stream
 *  @return as umfxChannelRelease(); NOT_SUPPORTED while the stream is being captured */
umf_result_t umfxCUDAChannelRelease(void* block, struct CUstream_st* stream);

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
/// @cond
static inline struct CUstream_st* umfx_own_stream(struct CUstream_st* stream) {
    return stream ? stream : (struct CUstream_st*)2;
}
#define umfxCUDAChannelSend(sender, block, size, header, header_size, flags, timeout_ms, stream)   \
    umfxCUDAChannelSend(sender, block, size, header, header_size, flags, timeout_ms,               \
                        umfx_own_stream(stream))
#define umfxCUDAChannelReceive(receiver, message, timeout_ms, stream)                              \
    umfxCUDAChannelReceive(receiver, message, timeout_ms, umfx_own_stream(stream))
#define umfxCUDAChannelRelease(block, stream) umfxCUDAChannelRelease(block, umfx_own_stream(stream))
/// @endcond
#endif

#ifdef __cplusplus
}
#endif

#endif
