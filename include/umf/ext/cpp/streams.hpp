/** @file
 *  Blocks in the order of CUDA streams. See umf/ext/cuda_stream_pool.h. */
#ifndef UMFX_CPP_STREAMS_HPP
#define UMFX_CPP_STREAMS_HPP

#include <umf/ext/cpp/core.hpp>
#include <umf/ext/cuda_stream_pool.h>

namespace umfx {

// The null stream means another thing under this macro, and a program may have files of both kinds.
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
inline namespace per_thread_stream {
#endif

/** Frees a block after the work that a stream has now, as umfxCUDAFreeAfterStream() does.
 *  @param source the block's pool
 *  @param freed left empty, unless this throws
 *  @param stream the stream */
inline void free_after(const pool& source, block&& freed, CUstream_st* stream) {
    check(umfxCUDAFreeAfterStream(source.get(), freed.get(), stream));
    static_cast<void>(freed.release());
}

/** Owns a stream-ordered pool, which is also a pool like any other. */
class stream_pool : public pool {
public:
    /** Owns nothing. */
    stream_pool() noexcept = default;
    /** @param source a CUDA provider, which must outlive this */
    explicit stream_pool(const provider& source)
        : ordered_(detail::result_of<umfx_cuda_stream_pool_handle_t>(umfxCUDAStreamPoolCreate,
                                                                     source.get())) {
        check(umfxCUDAStreamPoolGetPool(ordered_, &handle_));
    }
    /** A temporary provider would be gone first. */
    explicit stream_pool(provider&&) = delete;

    /** @return the handle for the C API's stream calls, still owned; null if there is none */
    umfx_cuda_stream_pool_handle_t ordered() const noexcept { return *this ? ordered_ : nullptr; }
    /** @return its figures */
    umfx_cuda_stream_pool_stats_t stats() const {
        return detail::result_of<umfx_cuda_stream_pool_stats_t>(umfxCUDAStreamPoolGetStats,
                                                                ordered());
    }
    /** Starts the peaks of stats() again. */
    void reset_peaks() const { check(umfxCUDAStreamPoolResetPeaks(ordered())); }
    /** Gives back what is unused, as umfxCUDAStreamPoolTrim() does. */
    void wait_and_trim() const { check(umfxCUDAStreamPoolTrim(ordered())); }
    /** Gives up the device's memory and keeps the addresses, as umfxCUDAStreamPoolSleep() does.
     *  @param contents whether to save them */
    void sleep(umfx_cuda_sleep_t contents = UMFX_CUDA_SLEEP_SAVE) const {
        check(umfxCUDAStreamPoolSleep(ordered(), contents));
    }
    /** Undoes sleep(). */
    void wake() const { check(umfxCUDAStreamPoolWake(ordered())); }

private:
    umfx_cuda_stream_pool_handle_t ordered_ = nullptr;
};

/** Holds a private heap of a stream pool, as umfxCUDAStreamPoolRetainHeap() does. */
class private_heap {
public:
    /** @param source must outlive this
     *  @param id any number but 0 */
    private_heap(const stream_pool& source, uint64_t id) : pool_(source.ordered()), id_(id) {
        check(umfxCUDAStreamPoolRetainHeap(pool_, id_));
    }
    /** A temporary pool would be gone first. */
    private_heap(stream_pool&&, uint64_t) = delete;
    private_heap(const private_heap&) = delete;
    private_heap& operator=(const private_heap&) = delete;
    ~private_heap() { umfxCUDAStreamPoolReleaseHeap(pool_, id_); }

    /** @return its figures */
    umfx_cuda_private_heap_stats_t stats() const {
        return detail::result_of<umfx_cuda_private_heap_stats_t>(umfxCUDAStreamPoolGetHeapStats,
                                                                 pool_, id_);
    }

private:
    friend class stream_block;

    umfx_cuda_stream_pool_handle_t pool_;
    uint64_t id_;
};

/** Owns a block for the work of one stream. Its end frees it in that stream's order, so queued work
 *  may still use it. The stream must last until then. */
class stream_block {
public:
    /** Owns nothing. */
    stream_block() noexcept = default;
    /** @param source must outlive this
     *  @param size the number of bytes
     *  @param stream the stream */
    stream_block(const stream_pool& source, std::size_t size, CUstream_st* stream)
        : pool_(source.ordered()), stream_(stream), size_(size) {
        detail::check_allocation(umfxCUDAStreamPoolMalloc(pool_, size, stream, &ptr_));
    }
    /** @param source the private heap to take it from
     *  @param size the number of bytes
     *  @param stream the stream */
    stream_block(const private_heap& source, std::size_t size, CUstream_st* stream)
        : pool_(source.pool_), stream_(stream), size_(size) {
        detail::check_allocation(
            umfxCUDAStreamPoolMallocFromHeap(pool_, source.id_, size, stream, &ptr_));
    }
    /** A temporary pool would be gone first. */
    stream_block(stream_pool&&, std::size_t, CUstream_st*) = delete;
    /** @param other left empty */
    stream_block(stream_block&& other) noexcept { swap(other); }
    /** @param other left empty
     *  @return this owner, whose previous block is freed */
    stream_block& operator=(stream_block&& other) noexcept {
        stream_block(std::move(other)).swap(*this);
        return *this;
    }
    /** A failure shows only in the log; reset() returns it. */
    ~stream_block() { static_cast<void>(reset()); }

    /** @tparam T the type of the elements
     *  @return the device's address of the first; null if the owner is empty */
    template <class T = char>
    T* data() const noexcept {
        return static_cast<T*>(ptr_);
    }
    /** @return the number of bytes; 0 if the owner is empty */
    std::size_t size() const noexcept { return ptr_ != nullptr ? size_ : 0; }
    /** Has the free wait for another stream too, as umfxCUDAStreamPoolRecordStream() does.
     *  @param other that stream */
    void record_stream(CUstream_st* other) const {
        check(umfxCUDAStreamPoolRecordStream(pool_, ptr_, other));
    }
    /** Frees the block now, and leaves the owner empty.
     *  @return the C function's result; success if there was no block */
    [[nodiscard]] std::error_code reset() noexcept {
        return ptr_ != nullptr
                   ? umfxCUDAStreamPoolFree(pool_, std::exchange(ptr_, nullptr), stream_)
                   : UMF_RESULT_SUCCESS;
    }

private:
    void swap(stream_block& other) noexcept {
        std::swap(pool_, other.pool_);
        std::swap(stream_, other.stream_);
        std::swap(size_, other.size_);
        std::swap(ptr_, other.ptr_);
    }

    umfx_cuda_stream_pool_handle_t pool_ = nullptr;
    CUstream_st* stream_ = nullptr;
    std::size_t size_ = 0;
    void* ptr_ = nullptr;
};

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
} // namespace per_thread_stream
#endif

} // namespace umfx

#endif
