/** @file
 *  What the allocator hooks of other libraries ask for. They pass no pool, so these find it from
 *  the pointer, as umfFree() does. The peak of live bytes is in umfxPoolGetStats(). */
#ifndef UMFX_HOOKS_H
#define UMFX_HOOKS_H

#include <umf/memory_pool.h>

#ifdef __cplusplus
extern "C" {
#endif

/** As umfPoolRealloc(), in the pool that the block belongs to. Thread-safe.
 *  @param ptr a live block of a tracked pool; not NULL, which belongs to no pool
 *  @param size the new size; 0 frees the block
 *  @return the block; or NULL after a failure, which leaves it as it was, and for size 0 */
void* umfxRealloc(void* ptr, size_t size);

/** As umfPoolMallocUsableSize(), in the pool that the block belongs to. Thread-safe.
 *  @param ptr a live block of a tracked pool; NULL has size 0
 *  @param size receives its usable size
 *  @return success; INVALID_ARGUMENT for any other address; or what the pool answers */
umf_result_t umfxMallocUsableSize(const void* ptr, size_t* size);

/** Tells the size to which a request would be rounded. Asking for that many bytes costs no more
 *  memory. It allocates nothing. Thread-safe.
 *  @param pool any pool; a custom pool's rounding is unknown, so the answer there is `size`
 *  @param size the request
 *  @param rounded receives at least `size`
 *  @return success; INVALID_ARGUMENT for NULL */
umf_result_t umfxPoolGoodSize(umf_memory_pool_handle_t pool, size_t size, size_t* rounded);

#ifdef __cplusplus
}
#endif

#endif
