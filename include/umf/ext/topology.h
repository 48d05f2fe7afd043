/** @file
 *  What the platform says about a memory target, beside its capacity. */
#ifndef UMFX_TOPOLOGY_H
#define UMFX_TOPOLOGY_H

#include <umf/experimental/memtarget.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The facts about a target. A target's own processors are the ones nearest to it. */
typedef enum umfx_memtarget_attribute_t {
    UMFX_MEMTARGET_CPU_COUNT = 0, /**< How many of its own processors this process may use. */
    UMFX_MEMTARGET_BANDWIDTH = 1, /**< From its own processors, in MiB per second. */
    UMFX_MEMTARGET_LATENCY = 2    /**< From its own processors, in nanoseconds. */
} umfx_memtarget_attribute_t;

/** Gives one fact about a target. Thread-safe.
 *  @param target any target
 *  @param attribute the fact
 *  @param value receives it
 *  @return success; NOT_SUPPORTED if the platform does not publish it; INVALID_ARGUMENT for a node
 *  that the machine lacks; else why the topology could not be read */
umf_result_t umfxMemtargetGetAttribute(umf_const_memtarget_handle_t target,
                                       umfx_memtarget_attribute_t attribute, uint64_t* value);

#ifdef __cplusplus
}
#endif

#endif
