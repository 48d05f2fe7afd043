/** @file
 *  The control interface: settings, statistics and actions, named by dotted paths.
 *
 *  An example is umf.pool.by_handle.{}.stats.alloc_count. Each {} takes the next variadic
 *  argument: a handle after by_handle, a size_t where an index may stand, and otherwise a
 *  string. */
#ifndef UMF_CTL_H
#define UMF_CTL_H 1

#include <umf/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Reads a value. Thread-safe.
 *  @param path the leaf
 *  @param arg receives the value
 *  @param size the room at `arg`, not 0
 *  @param ... one value for each `{}` in the path
 *  @return success; INVALID_CTL_PATH for an unknown path; INVALID_ARGUMENT for a leaf that can't be
 *  read or doesn't fit; else the result of the pool or provider */
umf_result_t umfCtlGet(const char* path, void* arg, size_t size, ...);

/** Writes a value. Thread-safe.
 *  @param path the leaf
 *  @param arg the value; copied
 *  @param size its size, not 0
 *  @param ... one value for each `{}` in the path
 *  @return success; INVALID_CTL_PATH for an unknown path; INVALID_ARGUMENT for a leaf that can't be
 *  written or refuses the value; else the result of the pool or provider */
umf_result_t umfCtlSet(const char* path, void* arg, size_t size, ...);

/** Runs an action. Thread-safe.
 *  @param path the leaf
 *  @param arg the action's argument, or NULL
 *  @param size its size; 0 exactly when `arg` is NULL
 *  @param ... one value for each `{}` in the path
 *  @return success; INVALID_CTL_PATH for an unknown path; INVALID_ARGUMENT for a leaf that can't be
 *  run; else the result of the pool or provider */
umf_result_t umfCtlExec(const char* path, void* arg, size_t size, ...);

#ifdef __cplusplus
}
#endif

#endif
