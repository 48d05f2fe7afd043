/** @file
 *  Freeing blocks that work still uses. See umf/ext/deferred.h. */
#ifndef UMFX_CPP_DEFERRED_HPP
#define UMFX_CPP_DEFERRED_HPP

#include <umf/ext/cpp/core.hpp>
#include <umf/ext/cuda.h>
#include <umf/ext/deferred.h>
#include <umf/ext/level_zero.h>

#include <memory>

namespace umfx {

/// @cond
namespace detail {

// `free` passes the library an object, and the function that destroys it.
template <class Kept, class Free>
void free_keeping(block& freed, Kept kept, Free free) {
    auto held = std::make_unique<Kept>(std::move(kept));
    check(free(held.get(), [](void* object) { delete static_cast<Kept*>(object); }));
    static_cast<void>(held.release());
    static_cast<void>(freed.release());
}

} // namespace detail
/// @endcond

/** Frees a block once its work has ended, as umfxPoolFreeWhen() does.
 *  @param source the block's pool
 *  @param freed left empty, unless this throws
 *  @param has_ended tells that without blocking, on any thread that uses the pool. An exception
 * from it says that the work has failed, which collect() reports */
template <class Query>
void free_when(const pool& source, block&& freed, Query has_ended) {
    const auto query = [](void* context) noexcept {
        try {
            return (*static_cast<Query*>(context))() ? UMFX_FENCE_COMPLETE : UMFX_FENCE_PENDING;
        } catch (...) {
            return UMFX_FENCE_FAILED;
        }
    };
    detail::free_keeping(freed, std::move(has_ended), [&](void* kept, void (*destroy)(void*)) {
        const umfx_fence_t fence{kept, query, nullptr, destroy};
        return umfxPoolFreeWhen(source.get(), freed.get(), &fence);
    });
}

/** Frees a block after a CUDA event, as umfxCUDAFreeAfterEvent() does.
 *  @param source the block's pool
 *  @param freed left empty, unless this throws
 *  @param event it must stay as it is until `done` is destroyed
 *  @param done any object, such as the event's owner; destroyed on any thread, or before this
 * throws */
template <class Done = std::nullptr_t>
void free_after(const pool& source, block&& freed, CUevent_st* event, Done done = nullptr) {
    detail::free_keeping(freed, std::move(done), [&](void* kept, void (*destroy)(void*)) {
        return umfxCUDAFreeAfterEvent(source.get(), freed.get(), event, destroy, kept);
    });
}

/** Frees a block after a Level Zero event, as umfxLevelZeroFreeAfterEvent() does.
 *  @param source the block's pool
 *  @param freed left empty, unless this throws
 *  @param event it must stay as it is until `done` is destroyed
 *  @param done any object, such as the event's owner; destroyed on any thread, or before this
 * throws */
template <class Done = std::nullptr_t>
void free_after(const pool& source, block&& freed, _ze_event_handle_t* event, Done done = nullptr) {
    detail::free_keeping(freed, std::move(done), [&](void* kept, void (*destroy)(void*)) {
        return umfxLevelZeroFreeAfterEvent(source.get(), freed.get(), event, destroy, kept);
    });
}

/** Releases the blocks whose work has ended, as umfxPoolCollect() does.
 *  @param source any pool
 *  @return the number that still wait */
inline std::size_t collect(const pool& source) {
    return detail::result_of<std::size_t>(umfxPoolCollect, source.get());
}

} // namespace umfx

#endif
