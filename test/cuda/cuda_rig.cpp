#include "cuda/cuda_rig.hpp"

#include "cuda/kernels.hpp"
#include "support/system.hpp"

namespace umf::test {
namespace {

#ifdef _WIN32
constexpr const char* kDriverName = "nvcuda.dll";
#else
constexpr const char* kDriverName = "libcuda.so.1";
#endif

// Loading a kernel may wait for the whole device, so all are loaded before any stream is stalled.
struct Kernels {
    Kernels() {
        const Current current;
        CUmodule module = nullptr;
        EXPECT_CU(cuModuleLoadData(&module, kCudaKernels));
        EXPECT_CU(cuModuleGetFunction(&fill, module, "fill"));
        EXPECT_CU(cuModuleGetFunction(&count_other, module, "count_other"));
        EXPECT_CU(cuModuleGetFunction(&wait_for, module, "wait_for"));
    }

    CUfunction fill = nullptr;
    CUfunction count_other = nullptr;
    CUfunction wait_for = nullptr;
};

const Kernels& kernels() {
    static const Kernels loaded;
    return loaded;
}

template <class... Arguments>
void launch(CUfunction kernel, unsigned width, CUstream stream, Arguments... arguments) {
    const Current current;
    void* addresses[] = {&arguments...};
    EXPECT_CU(cuLaunchKernel(kernel, width, 1, 1, width, 1, 1, 0, stream, addresses, nullptr));
}

int attribute_of(const void* ptr, CUpointer_attribute attribute) {
    const Current current;
    int value = 0;
    EXPECT_CU(cuPointerGetAttribute(&value, attribute, address_of(ptr)));
    return value;
}

class CudaStalledCopy : public StalledCopy {
public:
    CudaStalledCopy(void* to, const void* from, size_t size) {
        const Current current;
        stream_.stall(gate_);
        EXPECT_CU(cuMemcpyAsync(address_of(to), address_of(from), size, stream_));
        EXPECT_CU(cuEventCreate(&event_, CU_EVENT_DISABLE_TIMING));
        EXPECT_CU(cuEventRecord(event_, stream_));
    }

    ~CudaStalledCopy() override {
        EXPECT_EQ(uses_, 0) << "the library has not given the event back";
        EXPECT_CU(cuEventDestroy(event_));
    }

    umf_result_t free_after(umf_memory_pool_handle_t pool, void* ptr) override {
        const auto done = [](void* self) { --static_cast<CudaStalledCopy*>(self)->uses_; };
        const umf_result_t result = umfxCUDAFreeAfterEvent(pool, ptr, event_, done, this);
        uses_ += result == kOk ? 1 : 0;
        return result;
    }

    void finish() override {
        gate_.set(1);
        stream_.finish();
    }

private:
    SharedWord gate_;
    Stream stream_;
    CUevent event_ = nullptr;
    std::atomic<int> uses_ = 0;
};

class CudaRig : public GpuRig {
public:
    std::string skip_reason() override {
        static const CUresult started = cuInit(0);
        return started == CUDA_SUCCESS ? "" : "no CUDA device: error " + std::to_string(started);
    }

    Facts facts() override {
        return {"CUDA", "cuEventQuery", CUDA_ERROR_ILLEGAL_ADDRESS, "CUDA_ERROR_ILLEGAL_ADDRESS",
                CUDA_ERROR_OUT_OF_MEMORY};
    }

    const TestDriver* test_driver() override {
        static const std::optional<TestDriver> driver = TestDriver::find(kDriverName);
        return driver ? &*driver : nullptr;
    }

    size_t own_objects() override { return 0; }

    int device_count() override {
        int count = 0;
        EXPECT_CU(cuDeviceGetCount(&count));
        return count;
    }

    const umf_memory_provider_ops_t* ops() override { return umfCUDAMemoryProviderOps(); }

    std::shared_ptr<void> params(int device, umf_usm_memory_type_t type,
                                 const char* name) override {
        CudaParams made = make_cuda_params(device, type);
        if (name != nullptr) {
            EXPECT_OK(umfCUDAMemoryProviderParamsSetName(made.get(), name));
        }
        return made;
    }

    std::vector<std::shared_ptr<void>> params_of_each_mode() override {
        CudaParams virtual_mode = make_cuda_params(0, UMF_MEMORY_TYPE_DEVICE);
        EXPECT_OK(umfxCUDAMemoryProviderParamsSetVirtualMemory(virtual_mode.get(), 64 * kMiB));
        return {make_cuda_params(0, UMF_MEMORY_TYPE_DEVICE), std::move(virtual_mode)};
    }

    void* context_property(int device) override { return primary_context(device); }
    uint64_t device_property(int device) override { return static_cast<uint64_t>(device); }
    size_t device_property_size() override { return sizeof(int); }

    umf_usm_memory_type_t type_of(const void* ptr) override {
        if (attribute_of(ptr, CU_POINTER_ATTRIBUTE_IS_MANAGED) != 0) {
            return UMF_MEMORY_TYPE_SHARED;
        }
        return attribute_of(ptr, CU_POINTER_ATTRIBUTE_MEMORY_TYPE) == CU_MEMORYTYPE_HOST
                   ? UMF_MEMORY_TYPE_HOST
                   : UMF_MEMORY_TYPE_DEVICE;
    }

    int device_of(const void* ptr) override {
        return attribute_of(ptr, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
    }

    void copy(void* to, const void* from, size_t size) override {
        const Current current;
        EXPECT_CU(cuMemcpyAsync(address_of(to), address_of(from), size, nullptr));
        EXPECT_CU(cuStreamSynchronize(nullptr));
    }

    std::unique_ptr<StalledCopy> stall_copy(void* to, const void* from, size_t size) override {
        return std::make_unique<CudaStalledCopy>(to, from, size);
    }

    void free_abandoned_memory() override {
        reinterpret_cast<void (*)()>(find_symbol(kDriverName, "testDriverFreeDeviceMemory"))();
    }

    void free_what_a_failed_release_kept() override {
        free_abandoned_memory();
        reinterpret_cast<void (*)()>(find_symbol(kDriverName, "testDriverFreeVirtualMemory"))();
    }

    void expect_thread_state_kept() override {
        CUcontext current = nullptr;
        if (void* peek = find_symbol(kDriverName, "testDriverCurrentContext")) {
            current = reinterpret_cast<CUcontext (*)()>(peek)();
        } else {
            EXPECT_CU(cuCtxGetCurrent(&current));
        }
        EXPECT_EQ(current, nullptr);
    }
};

} // namespace

GpuRig& gpu_rig() {
    static CudaRig rig;
    return rig;
}

CUcontext primary_context(int device) {
    static std::mutex mutex;
    static std::map<int, CUcontext> retained;
    const std::lock_guard lock(mutex);
    if (!retained.contains(device)) {
        EXPECT_EQ(gpu_rig().skip_reason(), "");
        EXPECT_CU(cuDevicePrimaryCtxRetain(&retained[device], device));
    }
    return retained[device];
}

CudaParams make_cuda_params(int device, umf_usm_memory_type_t type) {
    CUcontext context = primary_context(device);
    umf_cuda_memory_provider_params_handle_t params = nullptr;
    EXPECT_OK(umfCUDAMemoryProviderParamsCreate(&params));
    EXPECT_OK(umfCUDAMemoryProviderParamsSetContext(params, context));
    EXPECT_OK(umfCUDAMemoryProviderParamsSetDevice(params, device));
    EXPECT_OK(umfCUDAMemoryProviderParamsSetMemoryType(params, type));
    return CudaParams(params);
}

Provider make_virtual_provider(size_t address_space, int device) {
    const CudaParams params = make_cuda_params(device, UMF_MEMORY_TYPE_DEVICE);
    EXPECT_OK(umfxCUDAMemoryProviderParamsSetVirtualMemory(params.get(), address_space));
    return make_provider(umfCUDAMemoryProviderOps(), params.get());
}

ProviderKind virtual_memory_kind() {
    ProviderKind kind = gpu_rig().provider_kind("CudaVirtual", UMF_MEMORY_TYPE_DEVICE);
    kind.make = [] { return make_virtual_provider(); };
    return kind;
}

size_t mapped_bytes(const Provider& provider) {
    size_t bytes = SIZE_MAX;
    EXPECT_OK(umfxCUDAMemoryProviderGetMappedBytes(provider.get(), &bytes, nullptr));
    return bytes;
}

Current::Current(int device) {
    CUcontext context = primary_context(device);
    EXPECT_CU(cuCtxGetCurrent(&previous_));
    EXPECT_CU(cuCtxSetCurrent(context));
}

void Lacking::set(int value) const {
    reinterpret_cast<void (*)(CUdevice, int, int)>(
        find_symbol(kDriverName, "testDriverSetAttribute"))(0, attribute_, value);
}

size_t Capacity::set(size_t bytes) {
    void* call = find_symbol(kDriverName, "testDriverSetCapacity");
    return call != nullptr ? reinterpret_cast<size_t (*)(size_t)>(call)(bytes) : 0;
}

SharedWord::SharedWord() {
    const Current current;
    void* memory = nullptr;
    EXPECT_CU(cuMemHostAlloc(&memory, sizeof *word_, CU_MEMHOSTALLOC_DEVICEMAP));
    word_ = static_cast<uint32_t*>(memory);
    set(0);
}

SharedWord::~SharedWord() {
    const Current current;
    EXPECT_CU(cuMemFreeHost(word_));
}

Stream::Stream(int device, unsigned flags) {
    kernels();
    const Current current(device);
    EXPECT_CU(cuStreamCreate(&stream_, flags));
}

void Stream::stall(const SharedWord& gate, std::chrono::nanoseconds limit) const {
    launch(kernels().wait_for, 1, stream_, gate.address(), static_cast<uint64_t>(limit.count()));
}

void Stream::fill(void* block, size_t size, uint32_t value) const {
    launch(kernels().fill, 64, stream_, block, uint64_t{size / 4}, value);
}

void Stream::count_other(const void* block, size_t size, uint32_t value,
                         const SharedWord& total) const {
    launch(kernels().count_other, 64, stream_, block, uint64_t{size / 4}, value, total.address());
}

} // namespace umf::test
