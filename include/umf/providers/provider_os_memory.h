/** @file
 *  The OS provider: zeroed pages from the operating system, private or shared, with NUMA
 *  placement. */
#ifndef UMF_OS_MEMORY_PROVIDER_H
#define UMF_OS_MEMORY_PROVIDER_H 1

#include <umf/memory_provider.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The first native error code of this provider. */
#define UMF_OS_RESULTS_START_FROM 1000

/** Codes from umfMemoryProviderGetLastNativeError(). */
typedef enum umf_os_memory_provider_native_error {
    /** No error so far. */
    UMF_OS_RESULT_SUCCESS = UMF_OS_RESULTS_START_FROM,
    /** Memory could not be mapped. */
    UMF_OS_RESULT_ERROR_ALLOC_FAILED,
    /** A mapping missed its alignment. */
    UMF_OS_RESULT_ERROR_ADDRESS_NOT_ALIGNED,
    /** The NUMA placement was refused. */
    UMF_OS_RESULT_ERROR_BIND_FAILED,
    /** Memory could not be unmapped. */
    UMF_OS_RESULT_ERROR_FREE_FAILED,
    /** A lazy purge was refused. */
    UMF_OS_RESULT_ERROR_PURGE_LAZY_FAILED,
    /** A forced purge was refused. */
    UMF_OS_RESULT_ERROR_PURGE_FORCE_FAILED,
    /** The topology could not be read. */
    UMF_OS_RESULT_ERROR_TOPO_DISCOVERY_FAILED
} umf_os_memory_provider_native_error_t;

/** How pages are placed on NUMA nodes. */
typedef enum umf_numa_mode_t {
    UMF_NUMA_MODE_DEFAULT = 0,    /**< By the touching thread's policy. Takes no nodes. */
    UMF_NUMA_MODE_BIND = 1,       /**< Only on the listed nodes. */
    UMF_NUMA_MODE_INTERLEAVE = 2, /**< On the listed nodes in turn. */
    UMF_NUMA_MODE_PREFERRED = 3,  /**< On the listed nodes while they have room. */
    UMF_NUMA_MODE_SPLIT = 4,      /**< Each allocation is divided among the listed nodes. */
    UMF_NUMA_MODE_LOCAL = 5       /**< On the touching processor's node. Takes no nodes. */
} umf_numa_mode_t;

/** One share of an allocation under ::UMF_NUMA_MODE_SPLIT. */
typedef struct umf_numa_split_partition_t {
    unsigned weight; /**< Its size relative to the other shares; not 0. */
    unsigned target; /**< The number of its node, which must be in the node list. */
} umf_numa_split_partition_t;

/** Settings for an OS provider. Creation copies them, so they may then be changed, reused or
 *  destroyed. One thread at a time may use an object of this type. */
typedef struct umf_os_memory_provider_params_t* umf_os_memory_provider_params_handle_t;

/** Gives the table for umfMemoryProviderCreate(). Thread-safe.
 *  @return a static table, the same each time */
const umf_memory_provider_ops_t* umfOsMemoryProviderOps(void);

/** Makes settings with the default values.
 *  @param params receives them, to be released with umfOsMemoryProviderParamsDestroy()
 *  @return success, INVALID_ARGUMENT or OUT_OF_HOST_MEMORY */
umf_result_t umfOsMemoryProviderParamsCreate(umf_os_memory_provider_params_handle_t* params);

/** Releases settings. What was created from them is not affected.
 *  @param params may be NULL
 *  @return success */
umf_result_t umfOsMemoryProviderParamsDestroy(umf_os_memory_provider_params_handle_t params);

/** Sets the access rights to the memory. The default is reading and writing.
 *  @param params the settings to change
 *  @param protection a set of ::umf_mem_protection_flag_t; checked at creation
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfOsMemoryProviderParamsSetProtection(umf_os_memory_provider_params_handle_t params,
                                                    unsigned protection);

/** Sets who can see the memory. The default is private; IPC needs shared.
 *  @param params the settings to change
 *  @param visibility checked at creation
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfOsMemoryProviderParamsSetVisibility(umf_os_memory_provider_params_handle_t params,
                                                    umf_memory_visibility_t visibility);

/** Names the shared-memory object behind shared memory. By default it is anonymous. The provider
 *  creates the object, refuses one that is in use, and removes it when destroyed.
 *  @param params the settings to change
 *  @param name copied; at most 253 characters and no `/`, checked at creation; NULL or empty for
 *  none
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfOsMemoryProviderParamsSetShmName(umf_os_memory_provider_params_handle_t params,
                                                 const char* name);

/** Sets the nodes for the NUMA mode. The default is none.
 *  @param params the settings to change
 *  @param nodes the system's node numbers; copied
 *  @param count their number, at most 65,536; 0 clears the list
 *  @return success, INVALID_ARGUMENT or OUT_OF_HOST_MEMORY */
umf_result_t umfOsMemoryProviderParamsSetNumaList(umf_os_memory_provider_params_handle_t params,
                                                  unsigned* nodes, unsigned count);

/** Sets how pages are placed. The default is ::UMF_NUMA_MODE_DEFAULT.
 *  @param params the settings to change
 *  @param mode checked against the node list at creation
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfOsMemoryProviderParamsSetNumaMode(umf_os_memory_provider_params_handle_t params,
                                                  umf_numa_mode_t mode);

/** Sets how much goes to one node at a time under ::UMF_NUMA_MODE_INTERLEAVE. The default is 0.
 *  @param params the settings to change
 *  @param bytes rounded up to whole pages; 0 leaves the interleaving to the system
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfOsMemoryProviderParamsSetPartSize(umf_os_memory_provider_params_handle_t params,
                                                  size_t bytes);

/** Sets the shares under ::UMF_NUMA_MODE_SPLIT. By default each listed node gets an equal one.
 *  @param params the settings to change
 *  @param partitions in address order; copied, and checked at creation
 *  @param count their number, at most 65,536; 0 restores the default
 *  @return success, INVALID_ARGUMENT or OUT_OF_HOST_MEMORY */
umf_result_t umfOsMemoryProviderParamsSetPartitions(umf_os_memory_provider_params_handle_t params,
                                                    umf_numa_split_partition_t* partitions,
                                                    unsigned count);

/** Sets the name that control paths and logs use. The default is `OS`.
 *  @param params the settings to change
 *  @param name not NULL; its first 63 characters are copied
 *  @return success, or INVALID_ARGUMENT */
umf_result_t umfOsMemoryProviderParamsSetName(umf_os_memory_provider_params_handle_t params,
                                              const char* name);

#ifdef __cplusplus
}
#endif

#endif
