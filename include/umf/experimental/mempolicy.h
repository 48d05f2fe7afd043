/** @file
 *  Policies: how memory is spread over a memspace.
 *
 *  Any number of threads may read a policy, while none changes it. */
#ifndef UMF_MEMPOLICY_H
#define UMF_MEMPOLICY_H 1

#include <umf/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A policy. */
typedef struct umf_mempolicy_t* umf_mempolicy_handle_t;
/** The same, for reading alone. */
typedef const struct umf_mempolicy_t* umf_const_mempolicy_handle_t;

/** How pages are placed on a memspace's targets. */
typedef enum umf_mempolicy_membind_t {
    UMF_MEMPOLICY_INTERLEAVE = 0, /**< On each in turn. */
    UMF_MEMPOLICY_BIND = 1,       /**< Only on them. */
    UMF_MEMPOLICY_PREFERRED = 2,  /**< On them while they have room. */
    UMF_MEMPOLICY_SPLIT = 3       /**< Each allocation is divided among them. */
} umf_mempolicy_membind_t;

/** One share of an allocation under ::UMF_MEMPOLICY_SPLIT. */
typedef struct umf_mempolicy_split_partition_t {
    unsigned weight; /**< Its size relative to the other shares; not 0. */
    unsigned target; /**< The id of its target. */
} umf_mempolicy_split_partition_t;

/** Makes a policy.
 *  @param kind checked when a provider is created from it
 *  @param policy receives it, to be released with umfMempolicyDestroy()
 *  @return success, INVALID_ARGUMENT or OUT_OF_HOST_MEMORY */
umf_result_t umfMempolicyCreate(umf_mempolicy_membind_t kind, umf_mempolicy_handle_t* policy);

/** Releases a policy. What was created from it is not affected.
 *  @param policy may be NULL
 *  @return success */
umf_result_t umfMempolicyDestroy(umf_mempolicy_handle_t policy);

/** Sets how much goes to one target at a time. The default is 0.
 *  @param policy of kind ::UMF_MEMPOLICY_INTERLEAVE
 *  @param bytes rounded up to whole pages; 0 leaves the interleaving to the system
 *  @return success, or INVALID_ARGUMENT for another kind */
umf_result_t umfMempolicySetInterleavePartSize(umf_mempolicy_handle_t policy, size_t bytes);

/** Sets the shares of each allocation. By default each target gets an equal one.
 *  @param policy of kind ::UMF_MEMPOLICY_SPLIT
 *  @param partitions in address order; copied
 *  @param count their number, at most 65,536; 0 restores the default
 *  @return success; INVALID_ARGUMENT for another kind; OUT_OF_HOST_MEMORY */
umf_result_t umfMempolicySetCustomSplitPartitions(umf_mempolicy_handle_t policy,
                                                  umf_mempolicy_split_partition_t* partitions,
                                                  size_t count);

#ifdef __cplusplus
}
#endif

#endif
