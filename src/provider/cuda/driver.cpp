#include "provider/cuda/driver.hpp"

#include "utils/thread_state.hpp"

namespace umf::cuda {
namespace {

constinit LastError last_error;

Text<255> describe(CUresult result) {
    const char* name = nullptr;
    const char* meaning = nullptr;
    driver().cuGetErrorName(result, &name);
    driver().cuGetErrorString(result, &meaning);
    Text<255> text;
    text.append("%s - %s", name != nullptr ? name : "an unknown CUresult",
                meaning != nullptr ? meaning : "no description");
    return text;
}

umf_result_t code_for(CUresult result) {
    switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
        return kOutOfMemory;
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_HANDLE:
        return kInvalidArgument;
    case CUDA_ERROR_DEINITIALIZED:
        return kOutOfResources;
    default:
        return kProviderSpecific;
    }
}

} // namespace

constinit GpuDriver<Driver> library;

const char* Driver::library_name() {
    return os::kIsWindows ? "nvcuda.dll" : "libcuda.so.1";
}

#define UMF_CUDA_QUOTE(name) #name
#define UMF_CUDA_REQUIRE(name) entry_points.require(UMF_CUDA_QUOTE(name), name);
#define UMF_CUDA_PREFER(name) prefer(UMF_CUDA_QUOTE(name), name);

void Driver::bind(EntryPoints& entry_points) {
    const auto prefer = [&](const char* name, auto& pointer) {
        entry_points.optional(name, pointer);
        missing = pointer == nullptr ? name : missing;
    };
    UMF_CUDA_BASIC_CALLS(UMF_CUDA_REQUIRE)
    UMF_CUDA_EXTENDED_CALLS(UMF_CUDA_PREFER)
    UMF_CUDA_PREFER(cuStreamGetCaptureInfo_v2)
}

umf_result_t load_driver() {
    return library.get().code();
}

umf_result_t load_extended_driver() {
    UMF_TRY(load_driver());
    if (driver().missing != nullptr) {
        return fail(kMissingDependency,
                    "the CUDA driver lacks %s; install one for CUDA 12 or later", driver().missing);
    }
    return kOk;
}

umf_result_t fail_driver(CUresult result, const char* call) {
    last_error.set({.code = result});
    return fail(code_for(result), "%s failed: %s", call, describe(result).c_str());
}

umf_result_t fail_capturing() {
    return fail(kNotSupported, "the stream is being captured into a graph, whose launches the "
                               "pool can't follow; allocate before the capture, and free after the "
                               "graph's last launch");
}

umf_result_t last_native_error(const char** message, int32_t* code) {
    ThreadState* thread = this_thread();
    if (thread == nullptr) {
        return kOutOfMemory;
    }
    *code = last_error.get().code;
    thread->native_text = describe(static_cast<CUresult>(*code));
    *message = thread->native_text.c_str();
    return kOk;
}

Result<bool> device_has(CUdevice device, CUdevice_attribute attribute) {
    int value = 0;
    UMF_TRY(UMF_CUDA_CALL(cuDeviceGetAttribute, &value, attribute, device));
    return value != 0;
}

Result<size_t> free_device_bytes() {
    size_t free = 0;
    size_t total = 0;
    UMF_TRY(UMF_CUDA_CALL(cuMemGetInfo, &free, &total));
    return free;
}

// cuCtxSynchronize ruins every capture in the context, and nothing tells whether one is under way.
// The wait inside a free passes over them. Host memory is to be had even when the device is full.
umf_result_t synchronize(CUcontext context) {
    ProviderScope scope;
    UMF_TRY(scope.enter(context));
    void* memory = nullptr;
    UMF_TRY(UMF_CUDA_CALL(cuMemHostAlloc, &memory, 1, 0));
    // Nobody else could free it, so try twice.
    return driver().cuMemFreeHost(memory) == CUDA_SUCCESS ? kOk
                                                          : UMF_CUDA_CALL(cuMemFreeHost, memory);
}

CUmemAllocationProp device_memory(CUdevice device) {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    properties.location.id = device;
    return properties;
}

} // namespace umf::cuda
