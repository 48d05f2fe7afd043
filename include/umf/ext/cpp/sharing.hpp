/** @file
 *  Handles, names and channels, by which processes share blocks. */
#ifndef UMFX_CPP_SHARING_HPP
#define UMFX_CPP_SHARING_HPP

#include <umf/ext/channel.h>
#include <umf/ext/cpp/core.hpp>
#include <umf/ext/ipc.h>
#include <umf/ext/name.h>

#include <chrono>
#include <cstring>
#include <string_view>

namespace umfx {

/** The timeout that never ends. */
inline constexpr std::chrono::milliseconds forever{UMFX_FOREVER};

/** Owns an IPC handle: send its data() and size() to another process by any means. The copy can be
 *  opened for as long as the block lives, whether or not this object does. */
class ipc_export : public bytes_owner<umf_ipc_handle_t, umfPutIPCHandle> {
public:
    /** Owns nothing. */
    ipc_export() noexcept = default;
    /** Makes a handle, as umfGetIPCHandle() does.
     *  @param ptr any address in a live block of shareable memory */
    explicit ipc_export(const void* ptr) { check(umfGetIPCHandle(ptr, &handle_, &size_)); }
};

/** Owns a handle that carries a hold: the block may be freed at once, and the copy opens once. */
class hand_over : public bytes_owner<umf_ipc_handle_t, umfPutIPCHandle> {
public:
    /** Owns nothing. */
    hand_over() noexcept = default;
    /** Makes a handle, as umfxIPCHandOver() does.
     *  @param ptr any address in a live block of shareable memory, or in an open block */
    explicit hand_over(const void* ptr) { check(umfxIPCHandOver(ptr, &handle_, &size_)); }
    /** @return whether the hold was ended, and had not been opened */
    bool cancel() const noexcept {
        return umfxIPCCancelHandOver(get(), size()) == UMF_RESULT_SUCCESS;
    }
};

/** Holds another process's block open. It stays intact even if its owner frees it or dies. */
class ipc_import : public bytes_owner<void*, umfCloseIPCHandle> {
public:
    /** Owns nothing. */
    ipc_import() noexcept = default;
    /** Opens host memory, as umfxIPCOpen() does; size() reaches to the end of the block.
     *  @param bytes the handle as received
     *  @param length the number of bytes received
     *  @param flags a set of ::umfx_ipc_open_flag_t */
    ipc_import(const void* bytes, std::size_t length, uint32_t flags = UMFX_IPC_OPEN_DEFAULT) {
        check(umfxIPCOpen(bytes, length, flags, &handle_, &size_));
    }
    /** Opens any memory, a GPU's too, as umfxIPCOpenThrough() does.
     *  @param opener a pool over the same kind of provider as the exporter's; must outlive this
     *  @param bytes the handle as received
     *  @param length the number of bytes received */
    ipc_import(const pool& opener, const void* bytes, std::size_t length) {
        check(umfxIPCOpenThrough(opener.get(), bytes, length, &handle_, &size_));
    }
    /** A temporary pool would close the block at once. */
    ipc_import(pool&&, const void*, std::size_t) = delete;
};

/** Has a name open, and with it the block. See umf/ext/name.h. */
class named_block : public owner<umfx_named_block_t*, umfxNameClose> {
public:
    using owner::owner;
    /** Opens a name, read-only by default.
     *  @param name the name
     *  @param timeout how long to wait for its block; then it throws `std::errc::timed_out`
     *  @param flags a set of ::umfx_name_flag_t
     *  @param opener as for umfxNameOpen() */
    explicit named_block(const std::string& name, std::chrono::milliseconds timeout = forever,
                         uint32_t flags = UMFX_NAME_DEFAULT,
                         umf_memory_pool_handle_t opener = nullptr) {
        check(umfxNameOpen(name.c_str(), opener, flags, timeout.count(), &handle_));
    }

    /** Publishes a block, which may be freed at once.
     *  @param name a name that is not in use
     *  @param source the block
     *  @param description any bytes
     *  @return the open name */
    static named_block publish(const std::string& name, const block& source,
                               std::string_view description = {}) {
        named_block named;
        check(umfxNamePublish(name.c_str(), source.get(), source.size(), description.data(),
                              description.size(), &named.handle_));
        return named;
    }

    /** Opens a name, or else creates its block. Of any number of racing callers, one does that.
     *  @param name the name
     *  @param create returns the filled umfx::block; if it throws, another caller takes over
     *  @param timeout how long to wait for another creator
     *  @return the open name, read-only */
    template <class Create>
    static named_block open_or_create(const std::string& name, Create create,
                                      std::chrono::milliseconds timeout = forever) {
        named_block named(name, timeout, UMFX_NAME_CREATE);
        if (named.data() == nullptr) {
            named.complete(create());
        }
        return named;
    }

    /** Publishes the block of a name that was opened with ::UMFX_NAME_CREATE and has no data().
     *  @param source the block, which may be freed at once
     *  @param description any bytes */
    void complete(const block& source, std::string_view description = {}) {
        check(umfxNameComplete(get(), source.get(), source.size(), description.data(),
                               description.size()));
    }

    /** @tparam T the type of the elements
     *  @return the first of them; null if there is no block */
    template <class T = const char>
    T* data() const noexcept {
        return *this ? static_cast<T*>(get()->ptr) : nullptr;
    }
    /** @return the number of bytes */
    std::size_t size() const noexcept { return *this ? get()->size : 0; }
    /** @return the publisher's description */
    std::string_view description() const noexcept {
        return *this ? std::string_view(get()->description, get()->description_size) : "";
    }
};

/** A message as received. It owns its block, if it has one. */
class message : public bytes_owner<void*, umfxChannelRelease> {
public:
    /** Owns nothing. */
    message() noexcept = default;
    /** Takes over a message.
     *  @param received from the C API */
    explicit message(const umfx_message_t& received) : sender_(received.sender) {
        handle_ = received.block;
        size_ = received.size;
        header_.assign(reinterpret_cast<const char*>(received.header), received.header_size);
    }
    /** @return the sender's header */
    const std::string& header() const noexcept { return header_; }
    /** @return a number that stands for the sending end */
    uint64_t sender_id() const noexcept { return sender_; }

private:
    std::string header_;
    uint64_t sender_ = 0;
};

/** Owns an end of a channel. See umf/ext/channel.h. */
class channel_end : public owner<umfx_channel_handle_t, umfxChannelClose> {
public:
    /** @return its counts */
    umfx_channel_stats_t stats() const {
        umfx_channel_stats_t counts{};
        check(umfxChannelGetStats(get(), &counts));
        return counts;
    }
    /** @return as umfxChannelGetWaitHandle() gives it */
    intptr_t wait_handle() const {
        intptr_t handle = 0;
        check(umfxChannelGetWaitHandle(get(), &handle));
        return handle;
    }
};

/** Owns a sending end. Each send gives false if its time ran out, and then changes nothing. */
class sender : public channel_end {
public:
    /** Owns nothing. */
    sender() noexcept = default;
    /** Opens an end.
     *  @param name the channel's
     *  @param options as for umfxChannelOpenSender() */
    explicit sender(const std::string& name, const umfx_channel_options_t& options = {}) {
        check(umfxChannelOpenSender(name.c_str(), &options, &handle_));
    }

    /** Allocates as umfxChannelAllocate() does.
     *  @param source a pool over shareable memory
     *  @param size the number of bytes
     *  @param timeout how long to wait for memory; then it throws `std::errc::timed_out`
     *  @return the block, uninitialised */
    block allocate(const pool& source, std::size_t size,
                   std::chrono::milliseconds timeout = forever) const {
        block made;
        check(umfxChannelAllocate(get(), source.get(), size, timeout.count(), &made.handle_));
        made.size_ = size;
        return made;
    }

    /** Sends a message with no block.
     *  @param header any bytes
     *  @param timeout how long to wait for a receiver with room
     *  @return whether it was sent */
    bool send(std::string_view header, std::chrono::milliseconds timeout = forever) const {
        return send(nullptr, 0, header, UMFX_SEND_DEFAULT, timeout);
    }
    /** Sends a block that the caller keeps.
     *  @param source a umfx::block, umfx::message or umfx::ipc_import
     *  @param header any bytes
     *  @param timeout how long to wait for a receiver with room
     *  @return whether it was sent */
    template <umf_result_t (*Release)(void*)>
    bool send(const bytes_owner<void*, Release>& source, std::string_view header = {},
              std::chrono::milliseconds timeout = forever) const {
        return send(source.get(), source.size(), header, UMFX_SEND_DEFAULT, timeout);
    }
    /** Sends a block, and gives it up.
     *  @param source likewise; left empty if it was sent
     *  @param header any bytes
     *  @param timeout how long to wait for a receiver with room
     *  @return whether it was sent */
    template <umf_result_t (*Release)(void*)>
    bool send(bytes_owner<void*, Release>&& source, std::string_view header = {},
              std::chrono::milliseconds timeout = forever) const {
        const bool sent = send(source.get(), source.size(), header, UMFX_SEND_GIVE, timeout);
        if (sent) {
            static_cast<void>(source.release());
        }
        return sent;
    }

private:
    bool send(const void* ptr, std::size_t size, std::string_view header, uint32_t flags,
              std::chrono::milliseconds timeout) const {
        const umf_result_t result =
            umfxChannelSend(get(), ptr, size, header.data(), header.size(), flags, timeout.count());
        check(result != UMFX_RESULT_TIMED_OUT ? result : UMF_RESULT_SUCCESS);
        return result == UMF_RESULT_SUCCESS;
    }
};

/** Owns a receiving end. */
class receiver : public channel_end {
public:
    /** Owns nothing. */
    receiver() noexcept = default;
    /** Opens an end.
     *  @param name the channel's
     *  @param options as for umfxChannelOpenReceiver() */
    explicit receiver(const std::string& name, const umfx_channel_options_t& options = {}) {
        check(umfxChannelOpenReceiver(name.c_str(), &options, &handle_));
    }

    /** Receives the next message.
     *  @param timeout how long to wait; then it throws `std::errc::timed_out`
     *  @return the message; nothing once all senders have gone */
    std::optional<message> receive(std::chrono::milliseconds timeout = forever) const {
        return take(timeout.count(), UMFX_RESULT_NO_SENDERS);
    }
    /** Receives a message that waits. Once all senders have gone, it throws.
     *  @return the message, or nothing if there is none yet */
    std::optional<message> try_receive() const { return take(0, UMFX_RESULT_TIMED_OUT); }

private:
    std::optional<message> take(int64_t timeout_ms, umf_result_t expected_refusal) const {
        umfx_message_t received;
        const umf_result_t result = umfxChannelReceive(get(), &received, timeout_ms);
        if (result == expected_refusal) {
            return std::nullopt;
        }
        check(result);
        return message(received);
    }
};

} // namespace umfx

#endif
