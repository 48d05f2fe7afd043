/** @file
 *  Freeing a block that a Level Zero device still uses. */
#ifndef UMFX_LEVEL_ZERO_H
#define UMFX_LEVEL_ZERO_H

#include <umf/ext/deferred.h>

#ifdef __cplusplus
extern "C" {
#endif

struct _ze_event_handle_t;

/** Frees a block once an event is signalled, without blocking: umfxPoolFreeWhen() with the event
 *  as the fence. If the device is lost, the block is released and umfxPoolCollect() reports the
 *  failure. Thread-safe.
 *  @param pool the block's pool, over any provider
 *  @param ptr a live block, which the caller gives up
 *  @param event a host-visible `ze_event_handle_t`. It stays the caller's, who must neither reset
 *  nor destroy it until `done` runs, umfxPoolCollect() finds nothing pending, or the pool is gone
 *  @param done optional; runs once, on any thread that uses the pool, when the library has
 *  finished with the event. It may destroy or recycle the event
 *  @param data passed to `done`
 *  @return success; INVALID_ARGUMENT for a NULL event; the driver's error if the event can't be
 *  queried; DEPENDENCY_UNAVAILABLE without the Level Zero loader; NOT_SUPPORTED in a build without
 *  Level Zero; else as umfxPoolFreeWhen(). After a failure the block is live and `done` never runs
 */
umf_result_t umfxLevelZeroFreeAfterEvent(umf_memory_pool_handle_t pool, void* ptr,
                                         struct _ze_event_handle_t* event, void (*done)(void* data),
                                         void* data);

#ifdef __cplusplus
}
#endif

#endif
