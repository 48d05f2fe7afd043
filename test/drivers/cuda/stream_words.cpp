// Registered host memory, and streams that write and await its words.
#include "driver.hpp"

#include <atomic>
#include <map>

using namespace test_driver;

namespace {

struct Registered : std::map<CUdeviceptr, size_t> {};

bool is_registered(CUdeviceptr address) {
    const auto& all = lasting<Registered>();
    auto next = all.upper_bound(address);
    return next != all.begin() && (--next, address - next->first < next->second);
}

template <class Use>
CUresult enqueue_use(CUstream stream, CUdeviceptr address, Use use) {
    if (!is_registered(address)) {
        return forbidden("a stream's word in memory that is not registered");
    }
    return enqueue(stream, [=] {
        if (!is_registered(address)) {
            misuse("memory was unregistered before a stream had used it");
            return true;
        }
        return use(std::atomic_ref(*reinterpret_cast<uint32_t*>(host_form(address))));
    });
}

} // namespace

CUresult cuMemHostRegister(void* p, size_t bytesize, unsigned int /*flags*/) {
    return context_entry(__func__, [&] {
        return lasting<Registered>().emplace(device_form(p), bytesize).second
                   ? CUDA_SUCCESS
                   : CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    });
}

CUresult cuMemHostUnregister(void* p) {
    return context_entry(__func__, [&] {
        return lasting<Registered>().erase(device_form(p)) != 0
                   ? CUDA_SUCCESS
                   : CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
    });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* pdptr, void* p, unsigned int /*flags*/) {
    return context_entry(__func__, [&] {
        *pdptr = device_form(p);
        return is_registered(*pdptr) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    });
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr addr, cuuint32_t value,
                              unsigned int /*flags*/) {
    return context_entry(__func__, [&] {
        return enqueue_use(stream, addr, [=](auto word) { return word.store(value), true; });
    });
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr addr, cuuint32_t value,
                             unsigned int flags) {
    return context_entry(__func__, [&] {
        return flags != CU_STREAM_WAIT_VALUE_GEQ
                   ? CUDA_ERROR_NOT_SUPPORTED
                   : enqueue_use(stream, addr, [=](auto word) {
                         return static_cast<int32_t>(word - value) >= 0;
                     });
    });
}
