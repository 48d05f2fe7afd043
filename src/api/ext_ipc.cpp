#include "api/lifecycle.hpp"
#include "ipc/importer.hpp"

#include <umf/ext/ipc.h>

using namespace umf;

umf_result_t umfxIPCOpen(const void* bytes, size_t length, uint32_t flags, void** ptr,
                         size_t* size) {
    if (bytes == nullptr || ptr == nullptr) {
        return fail_null();
    }
    if ((flags & ~uint32_t{UMFX_IPC_OPEN_READ_ONLY}) != 0) {
        return fail(kInvalidArgument, "unknown open flags in %#x", flags);
    }
    api::ensure_initialized();
    auto block = ipc::open_block({.read_only = flags != 0}, bytes, length);
    UMF_TRY(block);
    *ptr = block->pointer();
    if (size != nullptr) {
        *size = block->size;
    }
    return kOk;
}

umf_result_t umfxIPCTrim(void) {
    return ipc::drop_idle_mappings();
}
