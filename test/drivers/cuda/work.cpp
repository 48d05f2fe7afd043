// Copies, fills, and host versions of the kernels in cuda/kernels.hpp.
#include "core/control.h"
#include "driver.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <string_view>

struct CUfunc_st {
    std::string_view name;
    test_driver::Step (*bind)(void** arguments);
};

namespace test_driver {
namespace {

template <class T>
T argument(void** arguments, size_t index) {
    return *static_cast<const T*>(arguments[index]);
}

// Calls `visit(first, count)` for each run of a range of device elements.
template <class T, class Visit>
void for_each_run(CUdeviceptr address, size_t count, Visit visit) {
    if (!check_access(running_device(), address, count * sizeof(T))) {
        return;
    }
    for (size_t done = 0, run = 0; done < count; done += run) {
        auto* first = reinterpret_cast<T*>(resolve(host_form(address + done * sizeof(T)), &run));
        run = std::min(run / sizeof(T), count - done);
        visit(first, run);
    }
}

template <class T>
Step fill(CUdeviceptr address, size_t count, T value) {
    return [=] {
        for_each_run<T>(address, count, [&](T* first, size_t n) { std::fill_n(first, n, value); });
        return true;
    };
}

Step bind_fill(void** arguments) {
    return fill(argument<CUdeviceptr>(arguments, 0), argument<uint64_t>(arguments, 1),
                argument<uint32_t>(arguments, 2));
}

Step bind_count_other(void** arguments) {
    return [address = argument<CUdeviceptr>(arguments, 0), count = argument<uint64_t>(arguments, 1),
            value = argument<uint32_t>(arguments, 2), total = argument<CUdeviceptr>(arguments, 3)] {
        for_each_run<uint32_t>(address, count, [&](const uint32_t* first, size_t n) {
            const auto same = static_cast<size_t>(std::count(first, first + n, value));
            *reinterpret_cast<uint32_t*>(resolve(host_form(total))) +=
                static_cast<uint32_t>(n - same);
        });
        return true;
    };
}

Step bind_wait_for(void** arguments) {
    using Clock = std::chrono::steady_clock;
    const auto limit = std::chrono::nanoseconds(argument<uint64_t>(arguments, 1));
    return [flag = argument<CUdeviceptr>(arguments, 0), deadline = Clock::now() + limit] {
        const std::atomic_ref open(*reinterpret_cast<uint32_t*>(resolve(host_form(flag))));
        return open != 0 || Clock::now() > deadline;
    };
}

CUfunc_st kernels[] = {
    {"fill", bind_fill}, {"count_other", bind_count_other}, {"wait_for", bind_wait_for}};

// Copy engines reach any device's plain memory, but mapped memory only with access to it.
CUresult enqueue_copy(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    CUdevice device = 0;
    if (const CUresult unknown = device_of_stream(stream, device)) {
        return unknown;
    }
    if (!pages_admit(device, to, size) || !pages_admit(device, from, size)) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    return enqueue(stream, [=] {
        test_driver::copy(host_form(to), host_form(from), size);
        return true;
    });
}

CUresult copy_now(const char* name, CUdeviceptr to, CUdeviceptr from, CUdeviceptr device_side,
                  size_t size, CUstream stream) {
    return context_entry(name, [&] {
        if (!is_mapped(host_form(device_side), size)) {
            return forbidden("a copy of memory that is not mapped");
        }
        CUresult result = check_no_capture();
        result = result != CUDA_SUCCESS ? result : enqueue_copy(to, from, size, stream);
        return result != CUDA_SUCCESS ? result : finish_stream(stream);
    });
}

} // namespace
} // namespace test_driver

using namespace test_driver;

CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void* srcHost, size_t bytes) {
    return copy_now(__func__, dstDevice, device_form(srcHost), dstDevice, bytes, nullptr);
}

CUresult cuMemcpyDtoH(void* dstHost, CUdeviceptr srcDevice, size_t bytes) {
    return copy_now(__func__, device_form(dstHost), srcDevice, srcDevice, bytes, nullptr);
}

extern "C" TEST_DRIVER_EXPORT CUresult cuMemcpyHtoD_v2_ptds(CUdeviceptr to, const void* from,
                                                            size_t size) {
    return copy_now(__func__, to, device_form(from), to, size, CU_STREAM_PER_THREAD);
}

extern "C" TEST_DRIVER_EXPORT CUresult cuMemcpyDtoH_v2_ptds(void* to, CUdeviceptr from,
                                                            size_t size) {
    return copy_now(__func__, device_form(to), from, from, size, CU_STREAM_PER_THREAD);
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t bytes, CUstream hStream) {
    return context_entry(__func__, [&] { return enqueue_copy(dst, src, bytes, hStream); });
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t n, CUstream hStream) {
    return context_entry(__func__, [&] { return enqueue(hStream, fill(dstDevice, n, uc)); });
}

CUresult cuModuleLoadData(CUmodule* module, const void* /*image*/) {
    return context_entry(__func__, [&] {
        *module = reinterpret_cast<CUmodule>(kernels);
        return CUDA_SUCCESS;
    });
}

CUresult cuModuleUnload(CUmodule /*module*/) {
    return context_entry(__func__, [] { return CUDA_SUCCESS; });
}

CUresult cuModuleGetFunction(CUfunction* hfunc, CUmodule /*module*/, const char* name) {
    return context_entry(__func__, [&] {
        *hfunc = std::find_if(std::begin(kernels), std::end(kernels),
                              [&](const CUfunc_st& kernel) { return kernel.name == name; });
        return *hfunc != std::end(kernels) ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
    });
}

CUresult cuLaunchKernel(CUfunction f, unsigned int /*gridDimX*/, unsigned int /*gridDimY*/,
                        unsigned int /*gridDimZ*/, unsigned int /*blockDimX*/,
                        unsigned int /*blockDimY*/, unsigned int /*blockDimZ*/,
                        unsigned int /*sharedMemBytes*/, CUstream hStream, void** kernelParams,
                        void** /*extra*/) {
    return context_entry(__func__, [&] { return enqueue(hStream, f->bind(kernelParams)); });
}
