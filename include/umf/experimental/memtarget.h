/** @file
 *  Targets: the places where memory can lie. */
#ifndef UMF_MEMTARGET_H
#define UMF_MEMTARGET_H 1

#include <umf/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A target. Its memspace owns it, and it is valid until removed from there. */
typedef struct umf_memtarget_t* umf_memtarget_handle_t;
/** The same, for reading alone. */
typedef const struct umf_memtarget_t* umf_const_memtarget_handle_t;

/** The kinds of target. */
typedef enum umf_memtarget_type_t {
    UMF_MEMTARGET_TYPE_UNKNOWN = 0, /**< Never reported. */
    UMF_MEMTARGET_TYPE_NUMA = 1     /**< A NUMA node. */
} umf_memtarget_type_t;

/** Gives a target's kind. Thread-safe.
 *  @param target any target
 *  @param type receives the answer
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfMemtargetGetType(umf_const_memtarget_handle_t target, umf_memtarget_type_t* type);

/** Gives a target's total memory, used or not. Thread-safe.
 *  @param target any target
 *  @param capacity receives the number of bytes
 *  @return success; INVALID_ARGUMENT for a node that the machine lacks; else why the topology could
 *  not be read */
umf_result_t umfMemtargetGetCapacity(umf_const_memtarget_handle_t target, size_t* capacity);

/** Gives a target's id. Targets with the same id are equal. Thread-safe.
 *  @param target any target
 *  @param id receives the operating system's number for the node
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfMemtargetGetId(umf_const_memtarget_handle_t target, unsigned* id);

#ifdef __cplusplus
}
#endif

#endif
