// Devices, contexts and error texts.
#include "core/control.h"
#include "driver.hpp"

#include <array>
#include <atomic>
#include <cstdio>

namespace test_driver {
namespace {

std::atomic<bool> initialised;
std::array<CUctx_st, kDeviceCount> contexts{{{0, 0}, {1, 0}}};
thread_local CUcontext current;

struct ErrorText {
    CUresult result;
    const char* name;
    const char* text;
};

constexpr ErrorText kErrorTexts[] = {
    {CUDA_SUCCESS, "CUDA_SUCCESS", "no error"},
    {CUDA_ERROR_INVALID_VALUE, "CUDA_ERROR_INVALID_VALUE", "invalid argument"},
    {CUDA_ERROR_OUT_OF_MEMORY, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {CUDA_ERROR_INVALID_DEVICE, "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"},
    {CUDA_ERROR_INVALID_CONTEXT, "CUDA_ERROR_INVALID_CONTEXT", "invalid device context"},
    {CUDA_ERROR_ILLEGAL_ADDRESS, "CUDA_ERROR_ILLEGAL_ADDRESS", "illegal memory access"},
    {CUDA_ERROR_UNKNOWN, "CUDA_ERROR_UNKNOWN", "unknown error"},
};

CUresult describe(CUresult result, const char* ErrorText::*part, const char** out) {
    *out = nullptr;
    for (const ErrorText& known : kErrorTexts) {
        *out = known.result == result ? known.*part : *out;
    }
    return *out != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

template <class Body>
CUresult device_entry(const char* name, CUdevice device, Body body) {
    return entry(name, [&] {
        if (!is_device(device)) {
            return CUDA_ERROR_INVALID_DEVICE;
        }
        body();
        return CUDA_SUCCESS;
    });
}

} // namespace

bool is_initialised() {
    return initialised;
}

CUcontext current_context() {
    return current;
}

CUcontext primary_context(CUdevice device) {
    return &contexts.at(static_cast<size_t>(device));
}

size_t& Charge::used(CUdevice device) {
    static std::array<size_t, kDeviceCount> bytes;
    return bytes.at(static_cast<size_t>(device));
}

} // namespace test_driver

using namespace test_driver;

// Unlike cuCtxGetCurrent it is not counted, so a planned failure can't strike it.
extern "C" TEST_DRIVER_EXPORT CUcontext testDriverCurrentContext() {
    return current;
}

CUresult cuInit(unsigned int /*flags*/) {
    const int planned = enter(__func__);
    if (planned == 0) {
        initialised = true;
    }
    return static_cast<CUresult>(planned);
}

CUresult cuGetErrorName(CUresult error, const char** text) {
    return describe(error, &ErrorText::name, text);
}

CUresult cuGetErrorString(CUresult error, const char** text) {
    return describe(error, &ErrorText::text, text);
}

CUresult cuDeviceGetCount(int* count) {
    return device_entry(__func__, 0, [&] { *count = kDeviceCount; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
    return device_entry(__func__, ordinal, [&] { *device = ordinal; });
}

CUresult cuDeviceGetName(char* name, int len, CUdevice dev) {
    return device_entry(__func__, dev, [&] {
        std::snprintf(name, static_cast<size_t>(len), "CUDA test device %d", dev);
    });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice dev) {
    return device_entry(__func__, dev, [&] { *bytes = kDeviceBytes; });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* pctx, CUdevice dev) {
    return device_entry(__func__, dev, [&] {
        *pctx = primary_context(dev);
        ++(*pctx)->references;
    });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev) {
    return device_entry(__func__, dev, [&] {
        if (--primary_context(dev)->references < 0) {
            misuse("a primary context was released more often than retained");
        }
    });
}

CUresult cuCtxGetCurrent(CUcontext* pctx) {
    return device_entry(__func__, 0, [&] { *pctx = current; });
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
    return entry(__func__, [&] {
        if (ctx != nullptr && ctx != primary_context(0) && ctx != primary_context(1)) {
            return CUDA_ERROR_INVALID_CONTEXT;
        }
        current = ctx;
        return CUDA_SUCCESS;
    });
}

CUresult cuCtxGetDevice(CUdevice* device) {
    return context_entry(__func__, [&] {
        *device = current->device;
        return CUDA_SUCCESS;
    });
}

CUresult cuCtxSynchronize() {
    return context_entry(__func__, [&] { return finish_context(current); });
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
    return context_entry(__func__, [&] {
        *total = kDeviceBytes;
        *free = kDeviceBytes - Charge::used(current->device);
        return CUDA_SUCCESS;
    });
}
