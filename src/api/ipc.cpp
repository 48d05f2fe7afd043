#include "ipc/exporter.hpp"
#include "ipc/handle_format.hpp"
#include "ipc/importer.hpp"

#include <umf/ext/ipc.h>

using namespace umf;

umf_result_t umfPoolGetIPCHandleSize(umf_memory_pool_handle_t pool, size_t* size) {
    if (pool == nullptr || size == nullptr) {
        return fail_null();
    }
    std::optional<size_t> largest;
    umf_result_t refusal = kOk;
    for (Pool* part : Pool::from(pool)->parts()) {
        size_t blob_size = 0;
        if ((refusal = part->provider().ipc_blob_size(&blob_size)) == kOk) {
            largest = std::max(largest.value_or(0), blob_size);
        }
    }
    return largest ? ipc::handle_size_for(*largest).store(size) : refusal;
}

umf_result_t umfGetIPCHandle(const void* ptr, umf_ipc_handle_t* handle, size_t* size) {
    if (ptr == nullptr || handle == nullptr || size == nullptr) {
        return fail_null();
    }
    ipc::drop_dead_mappings_if_pinning();
    umf_memory_pool_t* pool = find_pool(ptr);
    if (pool == nullptr) {
        return ipc::find_mapping(ptr) != nullptr
                   ? fail(kUnknown, "%p is imported; pass it on with umfxIPCHandOver", ptr)
                   : fail(kInvalidArgument, "%p is in no tracked pool", ptr);
    }
    auto made = ipc::export_block(*Pool::from(pool), ptr);
    UMF_TRY(made);
    if (const umf_result_t served = ipc::serve_exports(); served != kOk) {
        ipc::delete_handle(made->bytes);
        return served;
    }
    *handle = static_cast<umf_ipc_handle_t>(made->bytes);
    *size = made->size;
    return kOk;
}

umf_result_t umfPutIPCHandle(umf_ipc_handle_t handle) {
    if (handle != nullptr) {
        ipc::delete_handle(handle);
    }
    return kOk;
}

umf_result_t umfPoolGetIPCHandler(umf_memory_pool_handle_t pool,
                                  umf_ipc_handler_handle_t* handler) {
    return pool && handler ? Result(pool).store(handler) : fail_null();
}

umf_result_t umfxIPCOpenThrough(umf_memory_pool_handle_t pool, const void* bytes, size_t length,
                                void** ptr, size_t* size) {
    if (pool == nullptr || bytes == nullptr || ptr == nullptr) {
        return fail_null();
    }
    // A tier refuses another kind of provider's handle before it acts on any of it.
    umf_result_t result = kNotSupported;
    for (Pool* part : Pool::from(pool)->parts()) {
        auto block = ipc::open_block({.pool = part}, bytes, length);
        if (block) {
            *ptr = block->pointer();
            if (size != nullptr) {
                *size = block->size;
            }
            return kOk;
        }
        result = block.code() != kNotSupported ? block.code() : result;
        if (result != kNotSupported && result != kInvalidArgument) {
            break;
        }
    }
    return result;
}

umf_result_t umfOpenIPCHandle(umf_ipc_handler_handle_t handler, umf_ipc_handle_t handle,
                              void** ptr) {
    if (handler == nullptr || handle == nullptr || ptr == nullptr) {
        return fail_null();
    }
    return umfxIPCOpenThrough(static_cast<umf_memory_pool_handle_t>(handler), handle, SIZE_MAX, ptr,
                              nullptr);
}

umf_result_t umfCloseIPCHandle(void* ptr) {
    return ptr != nullptr ? ipc::close_block(ptr) : fail_null();
}
