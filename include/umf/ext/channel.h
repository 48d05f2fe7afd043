/** @file
 *  Channels: messages between processes, whose blocks are never copied. A channel is found by name
 *  and has any number of senders and receivers, started in any order. Each sender's messages arrive
 *  in order. Names are as in umf/ext/name.h, but apart from those of blocks.
 *
 *  Every call is thread-safe, but none may overlap the close of its end. A forked child keeps the
 *  blocks that were received, and opens ends of its own. */
#ifndef UMFX_CHANNEL_H
#define UMFX_CHANNEL_H

#include <umf/ext/error.h>
#include <umf/ext/ipc.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The most bytes that a message's header has. */
#define UMFX_CHANNEL_MAX_HEADER 4096

/** One end of a channel: a sender or a receiver. */
typedef struct umfx_channel_t* umfx_channel_handle_t;

/** Flags for opening an end. */
typedef enum umfx_channel_flag_t {
    UMFX_CHANNEL_DEFAULT = 0, /**< Each message goes to one receiver, and none is dropped. */
    UMFX_CHANNEL_TO_ALL = 1,  /**< A sender's messages go to every receiver that is open. */
    /** A sender never waits for a receiver or for room: it drops the oldest message, and counts it.
     */
    UMFX_CHANNEL_LATEST = 2,
    UMFX_CHANNEL_READ_ONLY = 4, /**< A receiver maps host memory for reading alone. */
    /** A receiver whose senders have all gone waits for new ones, and never gives NO_SENDERS. */
    UMFX_CHANNEL_OUTLAST_SENDERS = 8
} umfx_channel_flag_t;

/** How to open an end. All zeros, or NULL, give the defaults. */
typedef struct umfx_channel_options_t {
    uint32_t flags; /**< A set of ::umfx_channel_flag_t. Those of the other role are ignored. */
    /** How many of a sender's messages may wait for each receiver, up to 4,096. 0 means 64, or 1
     *  with ::UMFX_CHANNEL_LATEST. */
    uint32_t depth;
    /** For a receiver of other memory than a built-in provider's host memory: a pool over the
     *  senders' kind of provider. It must outlive the end and the blocks. */
    umf_memory_pool_handle_t opener;
} umfx_channel_options_t;

/** Flags for umfxChannelSend(). */
typedef enum umfx_send_flag_t {
    UMFX_SEND_DEFAULT = 0, /**< The caller still has the block, and may free it at once. */
    UMFX_SEND_GIVE = 1,    /**< Success frees the caller's block, or releases a received one. */
    /** The message goes to the receiver of this end's previous one, as further blocks of one thing
     *  must. If that receiver has gone, it counts as lost. */
    UMFX_SEND_SAME_RECEIVER = 2
} umfx_send_flag_t;

/** A message as received. */
typedef struct umfx_message_t {
    void* block;        /**< NULL if it has none; else intact until umfxChannelRelease(). */
    size_t size;        /**< The block's bytes, as sent. */
    uint64_t sender;    /**< A number that stands for the sending end. */
    size_t header_size; /**< As sent. */
    /** The first `header_size` bytes are the sender's. Aligned as a pointer is. */
    unsigned char header[UMFX_CHANNEL_MAX_HEADER];
} umfx_message_t;

/** The counts of one end. A message to several receivers counts once for each, but in `messages`.
 */
typedef struct umfx_channel_stats_t {
    uint64_t senders;   /**< The channel's open senders. */
    uint64_t receivers; /**< Its open receivers. */
    uint64_t messages;  /**< Sent or received by this end. */
    uint64_t waiting;   /**< Sent by this end or to it, and not yet received. */
    uint64_t blocks;    /**< A sender's that have not come back; a receiver's that it has. */
    uint64_t dropped;   /**< By a sender with ::UMFX_CHANNEL_LATEST. */
    /** A sender's that still waited when their receiver closed or died. A receiver's that it could
     *  not open, or whose sender died before its stream had finished them. */
    uint64_t lost;
    uint64_t unused[5]; /**< Zeros; room for later versions. */
} umfx_channel_stats_t;

/** Opens a sending end.
 *  @param name the channel's
 *  @param options optional
 *  @param sender receives the end, for umfxChannelClose()
 *  @return success; INVALID_ARGUMENT; NOT_SUPPORTED under `UMF_IPC_SOCKET=0`;
 *  ::UMFX_RESULT_TIMED_OUT if the other ends are all stopped; else what ran out */
umf_result_t umfxChannelOpenSender(const char* name, const umfx_channel_options_t* options,
                                   umfx_channel_handle_t* sender);

/** Opens a receiving end.
 *  @param name the channel's
 *  @param options optional
 *  @param receiver receives the end, for umfxChannelClose()
 *  @return as umfxChannelOpenSender() */
umf_result_t umfxChannelOpenReceiver(const char* name, const umfx_channel_options_t* options,
                                     umfx_channel_handle_t* receiver);

/** Gives an opener to a receiver that has none, so that a program need not start a GPU's driver
 *  until ::UMFX_RESULT_NEEDS_OPENER asks for it.
 *  @param receiver a receiving end
 *  @param opener as in ::umfx_channel_options_t
 *  @return success; INVALID_ARGUMENT for NULL, or if the receiver has another */
umf_result_t umfxChannelSetOpener(umfx_channel_handle_t receiver, umf_memory_pool_handle_t opener);

/** Closes an end, and waits for no peer. What it sent is still delivered, and the blocks that it
 *  received stay intact until they are released.
 *  @param end a sender or a receiver
 *  @return success, or INVALID_ARGUMENT for NULL */
umf_result_t umfxChannelClose(umfx_channel_handle_t end);

/** Allocates a block to send, as umfxPoolMallocWait() does. It is an ordinary block of the pool.
 *  If it is sent with ::UMFX_SEND_GIVE, this call hands it out again when it has come back, which
 *  is the quickest way to send. Closing the sender frees those that it keeps.
 *  @param sender a sending end
 *  @param pool a tracked pool over shareable memory; it may be destroyed before the sender is
 * closed
 *  @param size the number of bytes
 *  @param timeout_ms see ::UMFX_FOREVER
 *  @param block receives the block, uninitialised
 *  @return as umfxPoolMallocWait() and umfGetIPCHandle() */
umf_result_t umfxChannelAllocate(umfx_channel_handle_t sender, umf_memory_pool_handle_t pool,
                                 size_t size, int64_t timeout_ms, void** block);

/** Sends a message, once there is a receiver with room. After a failure nothing was sent, and the
 *  caller still has the block.
 *  @param sender a sending end
 *  @param block NULL, or any address in a live block of shareable memory or in an open block, such
 *  as a received one. With ::UMFX_SEND_GIVE, a live block's start
 *  @param size the bytes from there that the receiver is to see
 *  @param header any bytes, which are copied; may be NULL if there are none
 *  @param header_size their number, up to ::UMFX_CHANNEL_MAX_HEADER
 *  @param flags a set of ::umfx_send_flag_t
 *  @param timeout_ms see ::UMFX_FOREVER
 *  @return success; ::UMFX_RESULT_TIMED_OUT; INVALID_ARGUMENT, also once for a receiver that has
 *  damaged its ring and is left out from then on; else as umfGetIPCHandle() */
umf_result_t umfxChannelSend(umfx_channel_handle_t sender, const void* block, size_t size,
                             const void* header, size_t header_size, uint32_t flags,
                             int64_t timeout_ms);

/** Receives the next message.
 *  @param receiver a receiving end
 *  @param message receives it
 *  @param timeout_ms see ::UMFX_FOREVER
 *  @return success; ::UMFX_RESULT_TIMED_OUT; ::UMFX_RESULT_NO_SENDERS if there have been senders
 * and none is left; INVALID_ARGUMENT for a message that is damaged or needs another opener, which
 * is counted as lost; ::UMFX_RESULT_NEEDS_OPENER, with the header filled in, or what ran out, and
 * then the message still waits */
umf_result_t umfxChannelReceive(umfx_channel_handle_t receiver, umfx_message_t* message,
                                int64_t timeout_ms);

/** Releases a received block, in any order and at any time; the same as umfCloseIPCHandle().
 *  @param block any address in it; NULL does nothing
 *  @return success; INVALID_ARGUMENT if it is not open */
umf_result_t umfxChannelRelease(void* block);

/** Gives something to wait on beside other things. It becomes ready when a send or a receive may no
 *  longer have to wait. Then call with a timeout of 0 until that gives ::UMFX_RESULT_TIMED_OUT.
 *  @param end a sender or a receiver
 *  @param handle receives a descriptor to poll for input, or on Windows a `HANDLE`; the end owns it
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfxChannelGetWaitHandle(umfx_channel_handle_t end, intptr_t* handle);

/** Gives an end's counts, after asking the system which peers are alive.
 *  @param end a sender or a receiver
 *  @param stats receives them
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfxChannelGetStats(umfx_channel_handle_t end, umfx_channel_stats_t* stats);

#ifdef __cplusplus
}
#endif

#endif
