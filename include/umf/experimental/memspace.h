/** @file
 *  Memspaces: ordered lists of the targets that memory may come from.
 *
 *  Any number of threads may read a memspace, while none changes it. */
#ifndef UMF_MEMSPACE_H
#define UMF_MEMSPACE_H 1

#include <umf/experimental/mempolicy.h>
#include <umf/experimental/memtarget.h>
#include <umf/memory_pool.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A memspace. */
typedef struct umf_memspace_t* umf_memspace_handle_t;
/** The same, for reading alone. */
typedef const struct umf_memspace_t* umf_const_memspace_handle_t;

/** Judges a target for umfMemspaceUserFilter(): above 0 keeps it, 0 removes it, and below 0 cancels
 *  the whole call. */
typedef int (*umf_memspace_filter_func_t)(umf_const_memspace_handle_t memspace,
                                          umf_const_memtarget_handle_t target, void* context);

/** Creates a scalable pool whose memory lies in a memspace. Thread-safe.
 *  @param memspace not empty; not needed after the call
 *  @param policy NULL binds to the targets; not needed after the call
 *  @param pool receives the pool, which owns its provider and which the caller destroys
 *  @return as umfMemoryProviderCreateFromMemspace() or umfPoolCreate() */
umf_result_t umfPoolCreateFromMemspace(umf_const_memspace_handle_t memspace,
                                       umf_const_mempolicy_handle_t policy,
                                       umf_memory_pool_handle_t* pool);

/** Creates an OS provider whose memory lies in a memspace. Two predefined memspaces are special,
 *  though copies of them are not: umfMemspaceHostAllGet()'s with no policy leaves placement to the
 *  system, and umfMemspaceHighestCapacityGet()'s uses its first target alone. Thread-safe.
 *  @param memspace not empty; not needed after the call
 *  @param policy NULL binds to the targets; not needed after the call
 *  @param provider receives the provider, which the caller destroys
 *  @return success; INVALID_ARGUMENT for an empty memspace or a policy that doesn't suit it; else
 *  as umfMemoryProviderCreate() */
umf_result_t umfMemoryProviderCreateFromMemspace(umf_const_memspace_handle_t memspace,
                                                 umf_const_mempolicy_handle_t policy,
                                                 umf_memory_provider_handle_t* provider);

/** Makes an empty memspace.
 *  @param memspace receives it, to be released with umfMemspaceDestroy()
 *  @return success, INVALID_ARGUMENT or OUT_OF_HOST_MEMORY */
umf_result_t umfMemspaceNew(umf_memspace_handle_t* memspace);

/** Makes a memspace of NUMA nodes, in the order given.
 *  @param nodes the system's node numbers; copied, and not checked against the machine
 *  @param count their number, from 1 to 65,536
 *  @param memspace receives it, to be released with umfMemspaceDestroy()
 *  @return success, INVALID_ARGUMENT or OUT_OF_HOST_MEMORY */
umf_result_t umfMemspaceCreateFromNumaArray(unsigned* nodes, size_t count,
                                            umf_memspace_handle_t* memspace);

/** Makes an independent copy of a memspace, which may be changed.
 *  @param memspace any memspace
 *  @param copy receives it, to be released with umfMemspaceDestroy()
 *  @return success, INVALID_ARGUMENT or OUT_OF_HOST_MEMORY */
umf_result_t umfMemspaceClone(umf_const_memspace_handle_t memspace, umf_memspace_handle_t* copy);

/** Releases a memspace and its targets. What was created from it is not affected.
 *  @param memspace one that the caller made
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfMemspaceDestroy(umf_memspace_handle_t memspace);

/** Gives every NUMA node that this process may use. Thread-safe.
 *  @return a memspace that the library owns, the same each time; NULL if the topology can't be
 *  read */
umf_const_memspace_handle_t umfMemspaceHostAllGet(void);

/** Gives the usable NUMA nodes, the largest first. Thread-safe.
 *  @return a memspace that the library owns, the same each time; NULL if the topology can't be
 *  read */
umf_const_memspace_handle_t umfMemspaceHighestCapacityGet(void);

/** Gives the nodes with the best bandwidth from each group of processors. Thread-safe.
 *  @return a memspace that the library owns, the same each time; NULL if the platform publishes no
 *  bandwidths */
umf_const_memspace_handle_t umfMemspaceHighestBandwidthGet(void);

/** Gives the nodes with the best latency from each group of processors. Thread-safe.
 *  @return a memspace that the library owns, the same each time; NULL if the platform publishes no
 *  latencies */
umf_const_memspace_handle_t umfMemspaceLowestLatencyGet(void);

/** Counts a memspace's targets.
 *  @param memspace any memspace
 *  @return their number; 0 for NULL */
size_t umfMemspaceMemtargetNum(umf_const_memspace_handle_t memspace);

/** Gives one of a memspace's targets.
 *  @param memspace any memspace
 *  @param index its position, from 0
 *  @return a target that the memspace owns; NULL for a position beyond the last */
umf_const_memtarget_handle_t umfMemspaceMemtargetGet(umf_const_memspace_handle_t memspace,
                                                     unsigned index);

/** Appends a target.
 *  @param memspace the one to change
 *  @param target copied
 *  @return success; INVALID_ARGUMENT if an equal one is there; OUT_OF_HOST_MEMORY */
umf_result_t umfMemspaceMemtargetAdd(umf_memspace_handle_t memspace,
                                     umf_const_memtarget_handle_t target);

/** Removes and releases a target. The others keep their order.
 *  @param memspace the one to change
 *  @param target the one to remove, or an equal one
 *  @return success, or INVALID_ARGUMENT if there is none */
umf_result_t umfMemspaceMemtargetRemove(umf_memspace_handle_t memspace,
                                        umf_const_memtarget_handle_t target);

/** Keeps only the targets with certain ids.
 *  @param memspace the one to change
 *  @param ids those to keep
 *  @param count their number, not 0
 *  @return success, INVALID_ARGUMENT or OUT_OF_HOST_MEMORY */
umf_result_t umfMemspaceFilterById(umf_memspace_handle_t memspace, unsigned* ids, size_t count);

/** Keeps only the targets of a certain size or more.
 *  @param memspace the one to change
 *  @param capacity in bytes; not negative
 *  @return success, INVALID_ARGUMENT or OUT_OF_HOST_MEMORY */
umf_result_t umfMemspaceFilterByCapacity(umf_memspace_handle_t memspace, int64_t capacity);

/** Keeps only the targets that a function approves. It sees them all, in order and on the calling
 *  thread, before any is removed.
 *  @param memspace the one to change
 *  @param filter not NULL
 *  @param context passed to `filter`
 *  @return USER_SPECIFIC, with nothing changed, if `filter` cancels; else success, INVALID_ARGUMENT
 *  or OUT_OF_HOST_MEMORY */
umf_result_t umfMemspaceUserFilter(umf_memspace_handle_t memspace,
                                   umf_memspace_filter_func_t filter, void* context);

#ifdef __cplusplus
}
#endif

#endif
