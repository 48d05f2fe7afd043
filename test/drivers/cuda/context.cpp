// Devices, contexts and error texts.
#include "core/control.h"
#include "driver.hpp"

#include <array>
#include <atomic>
#include <cstdio>
#include <map>
#include <utility>

namespace test_driver {
namespace {

std::atomic<bool> initialised;
std::array<CUctx_st, kDeviceCount> contexts{{{0, 0}, {1, 0}}};
thread_local CUcontext current;

// Those that a test has set. The others are an H100's without a fabric.
using Attributes = std::map<std::pair<CUdevice, int>, int>;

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

int device_attribute(CUdevice device, CUdevice_attribute attribute) {
    if (const auto set = lasting<Attributes>().find({device, attribute});
        set != lasting<Attributes>().end()) {
        return set->second;
    }
    switch (attribute) {
#ifdef _WIN32
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_WIN32_HANDLE_SUPPORTED:
#else
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS:
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED:
#endif
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
        return 1;
    default:
        return 0;
    }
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

// A negative value brings the usual one back.
extern "C" TEST_DRIVER_EXPORT void testDriverSetAttribute(CUdevice device, int attribute,
                                                          int value) {
    const std::lock_guard lock(lasting<std::mutex>());
    lasting<Attributes>().erase({device, attribute});
    if (value >= 0) {
        lasting<Attributes>()[{device, attribute}] = value;
    }
}

// Of each device. Gives the previous one.
extern "C" TEST_DRIVER_EXPORT size_t testDriverSetCapacity(size_t bytes) {
    const std::lock_guard lock(lasting<std::mutex>());
    return std::exchange(Charge::capacity, bytes);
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

CUresult cuDeviceGetAttribute(int* pi, CUdevice_attribute attrib, CUdevice dev) {
    return device_entry(__func__, dev, [&] { *pi = device_attribute(dev, attrib); });
}

CUresult cuDeviceCanAccessPeer(int* canAccessPeer, CUdevice dev, CUdevice peerDev) {
    return device_entry(__func__, dev,
                        [&] { *canAccessPeer = is_device(peerDev) && peerDev != dev; });
}

// It covers memory from cuMemAlloc, and none that is mapped.
CUresult cuCtxEnablePeerAccess(CUcontext peerContext, unsigned int /*flags*/) {
    return context_entry(__func__, [&] {
        if (peerContext == current) {
            return CUDA_ERROR_INVALID_DEVICE;
        }
        return std::exchange(current->reaches_peer, true) ? CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED
                                                          : CUDA_SUCCESS;
    });
}

CUresult cuCtxDisablePeerAccess(CUcontext /*peerContext*/) {
    return context_entry(__func__, [&] {
        return std::exchange(current->reaches_peer, false) ? CUDA_SUCCESS
                                                           : CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
    });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice dev) {
    return device_entry(__func__, dev, [&] { *bytes = Charge::capacity; });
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
        *total = Charge::capacity;
        *free = Charge::capacity - Charge::used(current->device);
        return CUDA_SUCCESS;
    });
}
