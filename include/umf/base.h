/** @file
 *  Results, versions and the types that several headers share.
 *
 *  Rules for the whole API, unless a function says otherwise: a NULL handle or output gives
 *  INVALID_ARGUMENT (or NULL, where a pointer is returned); a failed call writes no output; lack of
 *  bookkeeping memory gives OUT_OF_HOST_MEMORY; and umfxLastErrorText() explains a failure. */
#ifndef UMF_BASE_H
#define UMF_BASE_H 1

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Packs a major and a minor number into one version. */
#define UMF_MAKE_VERSION(major, minor) (((major) << 16) | ((minor)&0xffff))
/** The major number of a packed version. */
#define UMF_MAJOR_VERSION(version) ((version) >> 16)
/** The minor number of a packed version. */
#define UMF_MINOR_VERSION(version) ((version)&0xffff)
/** The API version, which stays 1.0 through compatible releases of the library. */
#define UMF_VERSION_CURRENT UMF_MAKE_VERSION(1, 0)

/** The outcome of a call. The reference names errors without their `UMF_RESULT_ERROR_` prefix. */
typedef enum umf_result_t {
    UMF_RESULT_SUCCESS = 0,                        /**< The call did its work. */
    UMF_RESULT_ERROR_OUT_OF_HOST_MEMORY = 1,       /**< Memory of some kind ran out. */
    UMF_RESULT_ERROR_MEMORY_PROVIDER_SPECIFIC = 2, /**< The provider has a native error. */
    UMF_RESULT_ERROR_INVALID_ARGUMENT = 3,         /**< An argument can't be used. */
    UMF_RESULT_ERROR_INVALID_ALIGNMENT = 4,        /**< The alignment is bad or was missed. */
    UMF_RESULT_ERROR_NOT_SUPPORTED = 5,            /**< This object lacks the operation. */
    UMF_RESULT_ERROR_USER_SPECIFIC = 6,            /**< The client's own code failed. */
    UMF_RESULT_ERROR_DEPENDENCY_UNAVAILABLE = 7,   /**< A library could not be loaded. */
    UMF_RESULT_ERROR_OUT_OF_RESOURCES = 8,         /**< Something other than memory ran out. */
    UMF_RESULT_ERROR_INVALID_CTL_PATH = 9,         /**< The control path leads nowhere. */
    UMF_RESULT_ERROR_UNKNOWN = 0x7ffffffe          /**< Any other failure. */
} umf_result_t;

/** The properties of one region or IPC mapping; valid for as long as that exists. */
typedef struct umf_memory_properties_t* umf_memory_properties_handle_t;

/** What umfGetMemoryProperty() can tell, each with the type of its value. */
typedef enum umf_memory_property_id_t {
    UMF_MEMORY_PROPERTY_INVALID = -1,        /**< Never a property. */
    UMF_MEMORY_PROPERTY_PROVIDER_HANDLE = 0, /**< `umf_memory_provider_handle_t`. */
    UMF_MEMORY_PROPERTY_POOL_HANDLE = 1,     /**< `umf_memory_pool_handle_t`; NULL for an import. */
    UMF_MEMORY_PROPERTY_BASE_ADDRESS = 10,   /**< `uintptr_t`: where the region starts. */
    UMF_MEMORY_PROPERTY_BASE_SIZE = 11,      /**< `size_t`: the bytes asked of the provider. */
    UMF_MEMORY_PROPERTY_BUFFER_ID = 12,      /**< `uint64_t`: never repeated in a process. */
    UMF_MEMORY_PROPERTY_POINTER_TYPE = 20,   /**< `umf_usm_memory_type_t`. */
    UMF_MEMORY_PROPERTY_CONTEXT = 21,        /**< The GPU driver's context handle. */
    UMF_MEMORY_PROPERTY_DEVICE = 22,         /**< The GPU driver's device handle or number. */
    UMF_MEMORY_PROPERTY_MAX_RESERVED = 0x1000 /**< Ids above this are for custom providers. */
} umf_memory_property_id_t;

/** The kind of access that a control query makes. */
typedef enum umf_ctl_query_type {
    CTL_QUERY_READ = 0,    /**< From umfCtlGet(). */
    CTL_QUERY_WRITE = 1,   /**< From umfCtlSet(), a default or the configuration. */
    CTL_QUERY_RUNNABLE = 2 /**< From umfCtlExec(). */
} umf_ctl_query_type_t;

/** Where a control query comes from, and so how its value is encoded. */
typedef enum ctl_query_source {
    CTL_UNKNOWN_QUERY_SOURCE = 0, /**< Never sent by the library. */
    CTL_QUERY_PROGRAMMATIC = 1,   /**< A call: the value is in the leaf's own type. */
    CTL_QUERY_CONFIG_INPUT = 2    /**< The configuration: the value is text with a terminator. */
} umf_ctl_query_source_t;

#ifdef __cplusplus
}
#endif

#endif
