#include "core/api_calls.hpp"
#include "ipc/allocation.hpp"
#include "ipc/channel/sender.hpp"
#include "ipc/fork_holds.hpp"
#include "ipc/hand_over.hpp"
#include "ipc/keeper.hpp"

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

umf_result_t umfxIPCHandOver(const void* ptr, umf_ipc_handle_t* handle, size_t* size) {
    if (ptr == nullptr || handle == nullptr || size == nullptr) {
        return fail_null();
    }
    auto made = ipc::hand_over(ptr);
    UMF_TRY(made);
    *handle = static_cast<umf_ipc_handle_t>(made->bytes);
    *size = made->size;
    return kOk;
}

umf_result_t umfxIPCCancelHandOver(const void* bytes, size_t length) {
    return bytes != nullptr ? ipc::cancel_hand_over(bytes, length) : fail_null();
}

umf_result_t umfxIPCStartKeeper(uint64_t* id) {
    api::ensure_initialized();
    uint64_t unwanted = 0;
    return ipc::start_keeper().store(id != nullptr ? id : &unwanted);
}

umf_result_t umfxIPCStopKeeper(void) {
    return ipc::stop_keeper();
}

umf_result_t umfxIPCUseKeeper(uint64_t id) {
    ipc::use_keeper(id);
    return kOk;
}

umf_result_t umfxPoolSetHoldsAtFork(umf_memory_pool_handle_t pool, int enabled) {
    if (pool == nullptr) {
        return fail_null();
    }
    // Tiers of private memory are copied by the fork, and need no holds.
    umf_result_t result = kUnknown;
    for (Pool* part : Pool::from(pool)->parts()) {
        const umf_result_t set = ipc::set_holds_at_fork(*part, enabled != 0);
        result = result == kOk ? kOk : set;
    }
    return result;
}

umf_result_t umfxPoolMallocWait(umf_memory_pool_handle_t pool, size_t size, size_t alignment,
                                int64_t timeout_ms, void** ptr) {
    if (pool == nullptr || ptr == nullptr) {
        return fail_null();
    }
    ipc::Deadline deadline(timeout_ms);
    const auto make_room = [&] {
        ipc::channel::Sender::free_spare_blocks(*Pool::from(pool));
        return nullptr;
    };
    return ipc::allocate_patiently(*Pool::from(pool), size, alignment, deadline, make_room)
        .store(ptr);
}

umf_result_t umfxWillFill(void* ptr, size_t size) {
    return ptr != nullptr ? ipc::prepare_to_fill({address_of(ptr), size}) : fail_null();
}

umf_result_t umfxIPCTrim(void) {
    return ipc::drop_idle_mappings();
}
