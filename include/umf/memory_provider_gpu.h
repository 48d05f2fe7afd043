/** @file
 *  What the GPU providers have in common. */
#ifndef UMF_MEMORY_PROVIDER_GPU_H
#define UMF_MEMORY_PROVIDER_GPU_H 1

#include <umf/memory_provider.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Where memory from a GPU driver lives. */
typedef enum umf_usm_memory_type_t {
    UMF_MEMORY_TYPE_UNKNOWN = 0, /**< Not set, or not from a GPU driver. */
    UMF_MEMORY_TYPE_HOST = 1,    /**< On the host, within reach of devices. */
    UMF_MEMORY_TYPE_DEVICE = 2,  /**< On a device, out of the host's reach. */
    UMF_MEMORY_TYPE_SHARED = 3   /**< Moved by the driver to whichever side uses it. */
} umf_usm_memory_type_t;

#ifdef __cplusplus
}
#endif

#endif
