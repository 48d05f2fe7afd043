// Copies, fills, and host versions of the kernels in cuda/kernels.hpp.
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
    if (!check_access(address, count * sizeof(T))) {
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

CUresult copy_now(void* to, const void* from, CUdeviceptr device_side, size_t size) {
    if (const CUresult failed = finish_stream(nullptr)) {
        return failed;
    }
    if (!check_access(device_side, size)) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    copy(to, from, size);
    return CUDA_SUCCESS;
}

} // namespace
} // namespace test_driver

using namespace test_driver;

CUresult cuMemcpyHtoD(CUdeviceptr dstDevice, const void* srcHost, size_t bytes) {
    return context_entry(__func__,
                         [&] { return copy_now(host_form(dstDevice), srcHost, dstDevice, bytes); });
}

CUresult cuMemcpyDtoH(void* dstHost, CUdeviceptr srcDevice, size_t bytes) {
    return context_entry(__func__,
                         [&] { return copy_now(dstHost, host_form(srcDevice), srcDevice, bytes); });
}

CUresult cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t bytes, CUstream hStream) {
    return context_entry(__func__, [&] {
        return enqueue(hStream, [=] {
            test_driver::copy(host_form(dst), host_form(src), bytes);
            return true;
        });
    });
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
