// The Level Zero API: the installed headers, and the later additions that we use where those
// headers predate them.
#pragma once

#include <level_zero/ze_api.h>

// From API 1.6. Declaring it again is harmless.
extern "C" ZE_APIEXPORT ze_result_t ZE_APICALL zeMemPutIpcHandle(ze_context_handle_t hContext,
                                                                 ze_ipc_mem_handle_t handle);

#ifndef ZE_CACHELINE_SIZE_EXT_NAME
#define ZE_CACHELINE_SIZE_EXT_NAME "ZE_extension_device_cache_line_size"
#define ZE_STRUCTURE_TYPE_DEVICE_CACHELINE_SIZE_EXT static_cast<ze_structure_type_t>(0x00020028)
struct ze_device_cache_line_size_ext_t {
    ze_structure_type_t stype;
    const void* pNext;
    size_t cacheLineSize;
};
#endif
