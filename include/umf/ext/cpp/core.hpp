/** @file
 *  Error codes, allocators, and the owners of providers, pools and blocks. See umf/ext/umf.hpp. */
#ifndef UMFX_CPP_CORE_HPP
#define UMFX_CPP_CORE_HPP

#include <umf/ext/cpp/span.hpp>
#include <umf/ext/error.h>
#include <umf/memory_pool.h>
#include <umf/pools/pool_scalable.h>
#include <umf/providers/provider_os_memory.h>

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <limits>
#include <memory_resource>
#include <new>
#include <optional>
#include <string>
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

/// @cond
namespace detail {

// For a C function that gives its value through its last parameter.
template <class Value, class Function, class... Arguments>
Value result_of(Function function, Arguments... arguments) {
    Value value{};
    check(function(arguments..., &value));
    return value;
}

// It keeps the cause of the thread's latest failure, and needs no heap for that.
class failed_allocation final : public std::bad_alloc {
public:
    failed_allocation() noexcept {
        std::snprintf(cause_, sizeof cause_, "%s", umfxLastErrorText());
    }
    const char* what() const noexcept override { return cause_; }

private:
    char cause_[512] = {};
};

inline void check_allocation(umf_result_t result) {
    if (result == UMF_RESULT_ERROR_OUT_OF_HOST_MEMORY) {
        throw failed_allocation();
    }
    check(result);
}

// A settings object of the C API. Its setters pass over what is empty.
template <class Handle, umf_result_t (*Destroy)(Handle)>
class settings : public owner<Handle, Destroy> {
public:
    template <class Create, class... Arguments>
    explicit settings(Create create, Arguments... arguments) {
        check(create(arguments..., &this->handle_));
    }
    template <class Setter, class Value>
    void set(Setter setter, const std::optional<Value>& value) {
        check(value ? setter(this->get(), *value) : UMF_RESULT_SUCCESS);
    }
    template <class Setter>
    void set_text(Setter setter, const std::string& text) {
        check(!text.empty() ? setter(this->get(), text.c_str()) : UMF_RESULT_SUCCESS);
    }
    template <class Item, class Count, class List>
    void set_list(umf_result_t (*setter)(Handle, Item*, Count), const List& list) {
        if (!list.empty()) {
            check(setter(this->get(), const_cast<Item*>(list.data()),
                         static_cast<Count>(list.size())));
        }
    }
};

} // namespace detail
/// @endcond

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
    /** Creates a provider.
     *  @param options one of the structs of umf/ext/cpp/providers.hpp, which chooses its kind */
    template <class Options, class = decltype(Options::provider_ops())>
    explicit provider(const Options& options)
        : provider(Options::provider_ops(), options.params().get()) {}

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
    /** Creates a pool.
     *  @param source a provider: owned if it is an rvalue, as above
     *  @param options one of the structs of umf/ext/cpp/pools.hpp, which chooses its kind */
    template <class Provider, class Options, class = decltype(Options::pool_ops())>
    pool(Provider&& source, const Options& options)
        : pool(std::forward<Provider>(source), Options::pool_ops(), options.params().get()) {}

    /** @return its name */
    std::string name() const { return detail::result_of<const char*>(umfPoolGetName, get()); }
    /** @param ptr any address
     *  @return whether umfPoolByPtr() gives this pool for it */
    bool contains(const void* ptr) const noexcept {
        umf_memory_pool_handle_t found = nullptr;
        return umfPoolByPtr(ptr, &found) == UMF_RESULT_SUCCESS && found == get();
    }
    /** Gives unused memory back to the provider, as umfPoolTrimMemory() does.
     *  @param keep the bytes that may stay */
    void trim(std::size_t keep = 0) const { check(umfPoolTrimMemory(get(), keep)); }
};

/// @cond
namespace detail {

// C++ allocators must give a distinct block even for no bytes, which some pools refuse.
inline void* allocate(umf_memory_pool_handle_t source, std::size_t size, std::size_t alignment) {
    void* ptr = umfPoolAlignedMalloc(source, size != 0 ? size : 1, alignment);
    if (ptr == nullptr) {
        throw failed_allocation();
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

    /** @param ptr a live block of a pool with tracking
     *  @param size its bytes
     *  @return its owner from now on */
    static block take_over(void* ptr, std::size_t size) noexcept {
        block taken;
        taken.handle_ = ptr;
        taken.size_ = size;
        return taken;
    }

private:
    friend class sender;
};

/** Views a block as an array. Bytes after the last whole element are left out. It throws
 *  `std::system_error` if the block is not aligned for the type.
 *  @tparam T the type of the elements; const for a block that is open for reading alone
 *  @param bytes any owner of a block, allocated or opened, which must outlive the span
 *  @return its elements */
template <class T, class Owner>
span<T> as_span(const Owner& bytes) {
    static_assert(std::is_standard_layout_v<T> && std::is_trivially_destructible_v<T>,
                  "the elements of a block must be plain data");
    if (reinterpret_cast<uintptr_t>(bytes.template data<const void>()) % alignof(T) != 0) {
        throw std::system_error(UMF_RESULT_ERROR_INVALID_ALIGNMENT,
                                "the block is not aligned for this type");
    }
    return {bytes.template data<T>(), bytes.size() / sizeof(T)};
}
/** A temporary owner would be gone before the span. */
template <class T, class Owner>
void as_span(const Owner&&) = delete;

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
