/** @file
 *  Owners, allocators and error codes for C++17, over the C API and with nothing more to link.
 *
 *  A constructor that fails throws `std::system_error`, whose text gives the cause; an allocation
 *  that fails throws `std::bad_alloc`. Every operation is as thread-safe as the C call behind it,
 *  but one thread at a time may move, reset or release an owner. */
#ifndef UMFX_UMF_HPP
#define UMFX_UMF_HPP

#include <umf/ext/channel.h>
#include <umf/ext/error.h>
#include <umf/ext/ipc.h>
#include <umf/ext/name.h>
#include <umf/pools/pool_scalable.h>
#include <umf/providers/provider_os_memory.h>

#include <chrono>
#include <cstddef>
#include <cstring>
#include <limits>
#include <memory_resource>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>
#include <utility>

/** The C++ interface. */
namespace umfx {

/** Gives the category of ::umf_result_t values. Those with a `std::errc` twin compare equal to it.
 *  @return a static object */
inline const std::error_category& error_category() noexcept {
    static const struct results final : std::error_category {
        const char* name() const noexcept override { return "umf"; }
        std::string message(int code) const override {
            return umfxResultString(code < 0 ? UMF_RESULT_ERROR_UNKNOWN
                                             : static_cast<umf_result_t>(code));
        }
        std::error_condition default_error_condition(int code) const noexcept override {
            switch (code) {
            case UMFX_RESULT_TIMED_OUT:
                return std::errc::timed_out;
            case UMF_RESULT_SUCCESS:
                return {};
            case UMF_RESULT_ERROR_OUT_OF_HOST_MEMORY:
                return std::errc::not_enough_memory;
            case UMF_RESULT_ERROR_INVALID_ARGUMENT:
            case UMF_RESULT_ERROR_INVALID_ALIGNMENT:
                return std::errc::invalid_argument;
            case UMF_RESULT_ERROR_NOT_SUPPORTED:
                return std::errc::not_supported;
            default:
                return {code, *this};
            }
        }
    } category{};
    return category;
}

} // namespace umfx

/** Lets a result convert to `std::error_code`, and compare with one.
 *  @param result any result
 *  @return its code in umfx::error_category() */
inline std::error_code make_error_code(umf_result_t result) noexcept {
    return {static_cast<int>(result), umfx::error_category()};
}

/// @cond
template <>
struct std::is_error_code_enum<umf_result_t> : std::true_type {};
/// @endcond

namespace umfx {

/** Throws `std::system_error` if a C call failed.
 *  @param result what the calling thread's latest call returned */
inline void check(umf_result_t result) {
    if (result != UMF_RESULT_SUCCESS) {
        throw std::system_error(result, umfxLastErrorText());
    }
}

/** The timeout that never ends. */
inline constexpr std::chrono::milliseconds forever{UMFX_FOREVER};

/** The sole, movable owner of a handle, or of nothing. It serves the C API's settings objects too.
 *  @tparam Handle a pointer type
 *  @tparam Release the C function that releases it */
template <class Handle, umf_result_t (*Release)(Handle)>
class owner {
public:
    /** Owns nothing. */
    owner() noexcept = default;
    /** Takes over a handle.
     *  @param handle from the C API, or null */
    explicit owner(Handle handle) noexcept : handle_(handle) {}
    /** Takes over another owner's handle.
     *  @param other left empty */
    owner(owner&& other) noexcept : handle_(other.release()) {}
    /** Releases the present handle, and takes over another owner's.
     *  @param other left empty
     *  @return this owner */
    owner& operator=(owner&& other) noexcept {
        const owner previous(std::exchange(handle_, other.release()));
        return *this;
    }
    /** Releases the handle. A failure shows only in the log; reset() returns it. */
    ~owner() {
        if (handle_ != nullptr) {
            Release(handle_);
        }
    }

    /** @return the handle, still owned; null if there is none */
    Handle get() const noexcept { return handle_; }
    /** @return whether there is a handle */
    explicit operator bool() const noexcept { return handle_ != nullptr; }
    /** @return the handle, which the caller now owns */
    [[nodiscard]] Handle release() noexcept { return std::exchange(handle_, nullptr); }
    /** Releases the handle now, and leaves the owner empty.
     *  @return the C function's result; success if there was no handle */
    [[nodiscard]] std::error_code reset() noexcept {
        return handle_ != nullptr ? Release(release()) : UMF_RESULT_SUCCESS;
    }

protected:
    Handle handle_ = nullptr; ///< For constructors to fill.
};

/** Owns a provider. */
class provider : public owner<umf_memory_provider_handle_t, umfMemoryProviderDestroy> {
public:
    using owner::owner;
    /** Creates a provider, as umfMemoryProviderCreate() does.
     *  @param ops its table
     *  @param params its settings */
    provider(const umf_memory_provider_ops_t* ops, const void* params) {
        check(umfMemoryProviderCreate(ops, params, &handle_));
    }

    /** Creates an OS provider.
     *  @param visibility ::UMF_MEM_MAP_SHARED for memory that can be exported
     *  @return the provider, otherwise with default settings */
    static provider os(umf_memory_visibility_t visibility = UMF_MEM_MAP_PRIVATE) {
        umf_os_memory_provider_params_handle_t params = nullptr;
        check(umfOsMemoryProviderParamsCreate(&params));
        const owner<decltype(params), umfOsMemoryProviderParamsDestroy> params_owner(params);
        check(umfOsMemoryProviderParamsSetVisibility(params, visibility));
        return {umfOsMemoryProviderOps(), params};
    }
};

/** Owns a pool, which must outlive its blocks, allocators and memory resources. Moving the owner
 *  does not disturb them. */
class pool : public owner<umf_memory_pool_handle_t, umfPoolDestroy> {
public:
    using owner::owner;
    /** Creates a pool that owns its provider.
     *  @param source left empty, unless creation fails
     *  @param ops the pool's table
     *  @param params its settings, or null for the defaults */
    explicit pool(provider&& source, const umf_memory_pool_ops_t* ops = umfScalablePoolOps(),
                  const void* params = nullptr) {
        check(
            umfPoolCreate(ops, source.get(), params, UMF_POOL_CREATE_FLAG_OWN_PROVIDER, &handle_));
        static_cast<void>(source.release());
    }
    /** Creates a pool over a provider that stays the caller's.
     *  @param source must outlive the pool
     *  @param ops the pool's table
     *  @param params its settings, or null for the defaults */
    explicit pool(const provider& source, const umf_memory_pool_ops_t* ops = umfScalablePoolOps(),
                  const void* params = nullptr) {
        check(umfPoolCreate(ops, source.get(), params, UMF_POOL_CREATE_FLAG_NONE, &handle_));
    }
};

/// @cond
namespace detail {

// C++ allocators must give a distinct block even for no bytes, which some pools refuse.
inline void* allocate(umf_memory_pool_handle_t source, std::size_t size, std::size_t alignment) {
    void* ptr = umfPoolAlignedMalloc(source, size != 0 ? size : 1, alignment);
    if (ptr == nullptr) {
        throw std::bad_alloc();
    }
    return ptr;
}

} // namespace detail
/// @endcond

/** The owner of a range of bytes.
 *  @tparam Handle the type of its start
 *  @tparam Release the C function that releases it */
template <class Handle, umf_result_t (*Release)(Handle)>
class bytes_owner : public owner<Handle, Release> {
public:
    /** @tparam T the type of the elements
     *  @return the first of them; null if the owner is empty */
    template <class T = char>
    T* data() const noexcept {
        return static_cast<T*>(static_cast<void*>(this->get()));
    }
    /** @return the number of bytes; 0 if the owner is empty */
    std::size_t size() const noexcept { return *this ? size_ : 0; }

protected:
    std::size_t size_ = 0; ///< For constructors to fill.
};

/** Owns a block of a pool. */
class block : public bytes_owner<void*, umfFree> {
public:
    /** Owns nothing. */
    block() noexcept = default;
    /** Allocates uninitialised bytes.
     *  @param source a pool with tracking, which is the default
     *  @param size their number
     *  @param alignment a power of two */
    block(const pool& source, std::size_t size, std::size_t alignment = alignof(std::max_align_t)) {
        handle_ = detail::allocate(source.get(), size, alignment);
        size_ = size;
    }
    /** A temporary pool would be gone before the block. */
    block(pool&&, std::size_t, std::size_t = 0) = delete;

private:
    friend class sender;
};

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
    /** Opens any memory, a GPU's too, as umfOpenIPCHandle() does; size() is then 0, for unknown.
     *  @param opener a pool over the same kind of provider as the exporter's; must outlive this
     *  @param bytes the handle as received
     *  @param length the number of bytes received */
    ipc_import(const pool& opener, const void* bytes, std::size_t length) {
        std::size_t expected = 0;
        check(umfPoolGetIPCHandleSize(opener.get(), &expected));
        // A hand-over is longer, and has its length where every handle does.
        uint32_t stated = 0;
        if (length > expected) {
            std::memcpy(&stated, static_cast<const char*>(bytes) + 4, sizeof stated);
        }
        if (length != expected && (length < expected || length != stated)) {
            throw std::system_error(UMF_RESULT_ERROR_INVALID_ARGUMENT,
                                    "the handle is cut off, or for another kind of provider");
        }
        umf_ipc_handler_handle_t handler = nullptr;
        check(umfPoolGetIPCHandler(opener.get(), &handler));
        check(umfOpenIPCHandle(handler, static_cast<umf_ipc_handle_t>(const_cast<void*>(bytes)),
                               &handle_));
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

/** A pool as a `std::pmr::memory_resource`. Two are equal when they use the same pool. */
class memory_resource final : public std::pmr::memory_resource {
public:
    /** @param source not owned */
    explicit memory_resource(umf_memory_pool_handle_t source) noexcept : pool_(source) {}
    /** @param source not owned */
    explicit memory_resource(const pool& source) noexcept : pool_(source.get()) {}
    /** A temporary pool would be gone before the first allocation. */
    explicit memory_resource(pool&&) = delete;

private:
    void* do_allocate(std::size_t size, std::size_t alignment) override {
        return detail::allocate(pool_, size, alignment);
    }
    void do_deallocate(void* ptr, std::size_t /*size*/, std::size_t /*alignment*/) override {
        umfPoolFree(pool_, ptr);
    }
    bool do_is_equal(const std::pmr::memory_resource& other) const noexcept override {
        const auto* same_kind = dynamic_cast<const memory_resource*>(&other);
        return same_kind != nullptr && same_kind->pool_ == pool_;
    }

    umf_memory_pool_handle_t pool_;
};

/** A pool as a standard allocator. Moving or swapping containers takes the pool along with the
 *  elements; assigning a copy leaves the target in its own pool.
 *  @tparam T the type of the elements */
template <class T>
class allocator {
public:
    using value_type = T;                                          ///< The elements' type.
    using propagate_on_container_move_assignment = std::true_type; ///< See above.
    using propagate_on_container_swap = std::true_type;            ///< See above.

    /** @param source not owned */
    explicit allocator(umf_memory_pool_handle_t source) noexcept : pool_(source) {}
    /** @param source not owned */
    allocator(const pool& source) noexcept : pool_(source.get()) {}
    /** A temporary pool would be gone before the first allocation. */
    allocator(pool&&) = delete;
    /** @param other an allocator whose pool to use */
    template <class U>
    allocator(const allocator<U>& other) noexcept : pool_(other.pool_handle()) {}

    /** @param count the number of elements
     *  @return uninitialised room for them */
    [[nodiscard]] T* allocate(std::size_t count) const {
        if (count > (std::numeric_limits<std::size_t>::max)() / sizeof(T)) {
            throw std::bad_array_new_length();
        }
        return static_cast<T*>(detail::allocate(pool_, count * sizeof(T), alignof(T)));
    }
    /** @param ptr from allocate() of an equal allocator
     *  @param count ignored */
    void deallocate(T* ptr, [[maybe_unused]] std::size_t count) const noexcept {
        umfPoolFree(pool_, ptr);
    }
    /** @return the pool, not owned */
    umf_memory_pool_handle_t pool_handle() const noexcept { return pool_; }

    /** @param other any allocator
     *  @return whether it uses the same pool */
    template <class U>
    bool operator==(const allocator<U>& other) const noexcept {
        return pool_ == other.pool_handle();
    }
    /** @param other any allocator
     *  @return whether it uses another pool */
    template <class U>
    bool operator!=(const allocator<U>& other) const noexcept {
        return pool_ != other.pool_handle();
    }

private:
    umf_memory_pool_handle_t pool_;
};

} // namespace umfx

#endif
