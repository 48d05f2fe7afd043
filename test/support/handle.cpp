#include "support/handle.hpp"

namespace umf::test {

HandleBytes export_handle(const void* ptr) {
    umf_ipc_handle_t handle = nullptr;
    size_t size = 0;
    EXPECT_OK(umfGetIPCHandle(ptr, &handle, &size));
    const auto* first = reinterpret_cast<const unsigned char*>(handle);
    HandleBytes bytes(first, first + size);
    EXPECT_OK(umfPutIPCHandle(handle));
    return bytes;
}

umf_result_t try_export(const void* ptr) {
    umf_ipc_handle_t handle = nullptr;
    size_t size = 0;
    const umf_result_t result = umfGetIPCHandle(ptr, &handle, &size);
    EXPECT_OK(umfPutIPCHandle(handle));
    return result;
}

umf_result_t open_handle(const Pool& pool, HandleBytes handle, void** ptr) {
    umf_ipc_handler_handle_t handler = nullptr;
    EXPECT_OK(umfPoolGetIPCHandler(pool.get(), &handler));
    return umfOpenIPCHandle(handler, reinterpret_cast<umf_ipc_handle_t>(handle.data()), ptr);
}

void* must_open(const Pool& pool, const HandleBytes& handle) {
    void* ptr = nullptr;
    EXPECT_OK(open_handle(pool, handle, &ptr));
    return ptr;
}

umf_result_t try_open(const Pool& pool, const HandleBytes& handle) {
    void* ptr = nullptr;
    const umf_result_t result = open_handle(pool, handle, &ptr);
    if (result == kOk) {
        EXPECT_OK(umfCloseIPCHandle(ptr));
    } else {
        EXPECT_EQ(ptr, nullptr) << "a failed open wrote its output";
    }
    return result;
}

} // namespace umf::test
