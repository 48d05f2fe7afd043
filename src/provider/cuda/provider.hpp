#pragma once

#include "core/provider.hpp"
#include "provider/address_table.hpp"
#include "provider/cuda/directory.hpp"
#include "provider/gpu_provider.hpp"
#include "utils/function_ref.hpp"

#include <optional>

namespace umf::cuda {

struct CudaParams : Params<CudaParams> {
    static constexpr const char* kDefaultName = "CUDA";

    GpuPlace<CUcontext, CUdevice> place{.device = -1};
    unsigned flags = 0;
    // Set in virtual-memory mode, where 0 asks for the default.
    std::optional<size_t> address_space;
};

class CudaProvider final : public GpuProvider<CUcontext, CUdevice> {
public:
    using Parameters = CudaParams;

    static const umf_memory_provider_ops_t kOps;

    static Result<Owned<CudaProvider>> create(const CudaParams& params);
    // In virtual-memory mode, with a reference of its own to the device's primary context.
    static Result<Provider*> create_for_device(int ordinal);
    static Result<CudaProvider*> behind(const Provider& provider);

    explicit CudaProvider(const CudaParams& params)
        : GpuProvider(params.place), flags_(params.flags) {}
    umf_result_t finalize() override UMF_UNCHECKED_LOCKS;

    Result<void*> alloc(size_t size, size_t alignment) override;
    umf_result_t free(void* pointer, size_t size) override;
    void given_to_pool(void* pointer) override;
    umf_result_t split(void* pointer, size_t total, size_t first) override;
    umf_result_t merge(void* lower, void* upper, size_t total) override;
    umf_result_t check_adoptable(Range range, bool transferred) override;
    umf_result_t last_native_error(const char** message, int32_t* code) override;
    Result<size_t> min_page_size(const void* /*pointer*/) override { return page_; }
    Result<size_t> recommended_page_size(size_t size) override;
    MemoryTraits traits() const override {
        return {.host_accessible = host_accessible_,
                .shared = true,
                .prefers_growth = virtual_ != nullptr,
                .export_granule = virtual_ ? page_ : 0};
    }
    umf_result_t fill_with_zeros(Range range) override;
    umf_result_t copy(void* to, const void* from, size_t size) override;
    umf_result_t mapped_bytes(size_t* bytes, size_t* peak);
    umf_result_t allow_access(int ordinal);

    // NULL outside virtual-memory mode, which the check refuses.
    VirtualMemory* virtual_memory() const { return virtual_.get(); }
    umf_result_t check_virtual() const;

    // Returns when the work that `enqueue` has put into the stream is complete.
    umf_result_t run_in_own_stream(FunctionRef<umf_result_t(CUstream)> enqueue);

    // These are in sharing.cpp.
    Result<size_t> ipc_blob_size() override;
    umf_result_t get_ipc_blob(const void* pointer, size_t size, void* blob) override;
    umf_result_t put_ipc_blob(void* blob) override;
    Result<void*> open_ipc_blob(void* blob) override;
    umf_result_t for_each_ipc_route(const void* blob, RouteVisitor visit) override;
    umf_result_t close_ipc_mapping(void* pointer, size_t size) override;

private:
    // With neither member set, this process has opened its own memory where it lies.
    struct Import {
        CUdeviceptr by_cu_ipc = 0;
        Owned<ImportedSpan> span;
    };

    Result<size_t> granularity(CUmemAllocationGranularity_flags which) const;
    Result<void*> alloc_in_driver(size_t size, size_t alignment);
    umf_result_t free_in_driver(void* pointer);
    bool is_virtual(const void* pointer) { return virtual_ && virtual_->contains(pointer); }
    umf_result_t close_import(Import& import);

    const unsigned flags_;
    size_t page_ = 0;
    bool holds_primary_context_ = false;
    bool host_accessible_ = false;
    // For fills and copies, made on first need.
    std::atomic<CUstream> own_stream_{nullptr};

    // Never held across a call of the driver.
    Mutex mutex_;
    AddressTable<Import> imports_ UMF_GUARDED_BY(mutex_);

    Owned<VirtualMemory> virtual_;
    Mutex directory_mutex_;
    Owned<Directory> directory_ UMF_GUARDED_BY(directory_mutex_);
};

} // namespace umf::cuda
