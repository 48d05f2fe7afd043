#include "core/api_calls.hpp"
#include "ipc/named_block.hpp"
#include "observe/monitor.hpp"

using namespace umf;
using ipc::NamedBlock;

umf_result_t umfxNamePublish(const char* name, const void* ptr, size_t size,
                             const void* description, size_t description_size,
                             umfx_named_block_t** named) {
    if (named == nullptr) {
        return fail_null();
    }
    umfx_named_block_t* opened = nullptr;
    const umf_result_t result = umfxNameOpen(name, nullptr, UMFX_NAME_CREATE, 0, &opened);
    UMF_TRY(result == ipc::kTimedOut
                ? fail(kInvalidArgument, "the name is in use: %s", last_error_text())
                : result);
    Owned<NamedBlock> owned(static_cast<NamedBlock*>(opened));
    UMF_TRY(umfxNameComplete(opened, ptr, size, description, description_size));
    *named = owned.release();
    return kOk;
}

umf_result_t umfxNameOpen(const char* name, umf_memory_pool_handle_t opener, uint32_t flags,
                          int64_t timeout_ms, umfx_named_block_t** named) {
    if (name == nullptr || named == nullptr) {
        return fail_null();
    }
    if ((flags & ~uint32_t{UMFX_NAME_WRITABLE | UMFX_NAME_CREATE}) != 0) {
        return fail(kInvalidArgument, "unknown flags in %#x", flags);
    }
    api::ensure_initialized();
    auto opened = NamedBlock::open(name, {Pool::from(opener), (flags & UMFX_NAME_WRITABLE) == 0},
                                   (flags & UMFX_NAME_CREATE) != 0 ? NamedBlock::IfAbsent::Create
                                                                   : NamedBlock::IfAbsent::Wait,
                                   ipc::Deadline(timeout_ms));
    UMF_TRY(opened);
    *named = opened->release();
    monitor::start_if_wanted();
    return kOk;
}

umf_result_t umfxNameComplete(umfx_named_block_t* named, const void* ptr, size_t size,
                              const void* description, size_t description_size) {
    if (named == nullptr || ptr == nullptr || (description == nullptr && description_size != 0)) {
        return fail_null();
    }
    return static_cast<NamedBlock*>(named)->publish(
        ptr, size, {static_cast<const char*>(description), description_size});
}

umf_result_t umfxNameClose(umfx_named_block_t* named) {
    return named != nullptr ? Owned<NamedBlock>(static_cast<NamedBlock*>(named))->close()
                            : fail_null();
}
