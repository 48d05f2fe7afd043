/* What the control examples share. */
#ifndef EXAMPLE_CONTROL_OS_PROVIDER_H
#define EXAMPLE_CONTROL_OS_PROVIDER_H

#include "../ipc/common.h"

#include <umf/providers/provider_os_memory.h>

static inline umf_memory_provider_handle_t create_os_provider(void) {
    umf_os_memory_provider_params_handle_t params;
    umf_memory_provider_handle_t provider;
    check(umfOsMemoryProviderParamsCreate(&params));
    check(umfMemoryProviderCreate(umfOsMemoryProviderOps(), params, &provider));
    check(umfOsMemoryProviderParamsDestroy(params));
    return provider;
}

#endif
