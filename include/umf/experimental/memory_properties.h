/** @file
 *  What is known about an address. The values describe its whole region, not the client's block. */
#ifndef UMF_MEMORY_PROPERTIES_H
#define UMF_MEMORY_PROPERTIES_H 1

#include <umf/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Finds the innermost region or the IPC mapping that holds an address. Thread-safe.
 *  @param ptr any address in it
 *  @param properties receives a handle that needs no release and is valid until that memory is
 *  returned to its provider
 *  @return success, or INVALID_ARGUMENT for NULL or an unknown address */
umf_result_t umfGetMemoryPropertiesHandle(const void* ptr,
                                          umf_memory_properties_handle_t* properties);

/** Gives the size of a property's value. Thread-safe.
 *  @param properties from umfGetMemoryPropertiesHandle()
 *  @param id the property
 *  @param size receives the answer
 *  @return success; INVALID_ARGUMENT for an invalid id; for a provider's property, its result, or
 *  NOT_SUPPORTED if it has none */
umf_result_t umfGetMemoryPropertySize(umf_memory_properties_handle_t properties,
                                      umf_memory_property_id_t id, size_t* size);

/** Reads a property. Thread-safe.
 *  @param properties from umfGetMemoryPropertiesHandle()
 *  @param id the property
 *  @param value receives it; handles in it are not owned
 *  @param capacity the room at `value`
 *  @return INVALID_ARGUMENT if the value does not fit; else as umfGetMemoryPropertySize() */
umf_result_t umfGetMemoryProperty(umf_memory_properties_handle_t properties,
                                  umf_memory_property_id_t id, void* value, size_t capacity);

#ifdef __cplusplus
}
#endif

#endif
