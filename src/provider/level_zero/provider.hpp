#pragma once

#include "core/provider.hpp"
#include "provider/level_zero/allocations.hpp"
#include "provider/level_zero/copier.hpp"
#include "provider/level_zero/sharing.hpp"

#include <umf/providers/provider_level_zero.h>

namespace umf::level_zero {

// The type and the policy are any numbers until creation has checked them.
struct Parameters : Params<Parameters> {
    static constexpr const char* kDefaultName = "LEVEL_ZERO";

    ze_context_handle_t context = nullptr;
    ze_device_handle_t device = nullptr;
    unsigned type = UMF_MEMORY_TYPE_UNKNOWN;
    unsigned free_policy = UMF_LEVEL_ZERO_MEMORY_PROVIDER_FREE_POLICY_DEFAULT;
    uint32_t ordinal = 0;
    Vector<ze_device_handle_t> resident_devices;
};

class LevelZeroProvider final : public GpuProvider<ze_context_handle_t, ze_device_handle_t> {
public:
    using Parameters = level_zero::Parameters;

    static const umf_memory_provider_ops_t kOps;

    static Result<Owned<LevelZeroProvider>> create(const Parameters& params);
    static Result<LevelZeroProvider*> behind(Provider& provider);
    LevelZeroProvider(const Loader& ze, const Place& place, const Parameters& params);

    umf_result_t finalize() override;

    Result<void*> alloc(size_t size, size_t alignment) override;
    umf_result_t check_adoptable(Range range, bool transferred) override;
    umf_result_t became_region(void* pointer) override;
    umf_result_t free(void* pointer, size_t size) override;
    umf_result_t last_native_error(const char** message, int32_t* code) override;
    Result<size_t> min_page_size(const void* pointer) override;
    size_t cache_line_size() override { return cache_line_; }
    Result<size_t> ipc_blob_size() override { return sizeof(Blob); }
    umf_result_t get_ipc_blob(const void* pointer, size_t size, void* bytes) override;
    umf_result_t put_ipc_blob(void* bytes) override;
    Result<void*> open_ipc_blob(void* bytes) override;
    umf_result_t close_ipc_mapping(void* pointer, size_t size) override;
    umf_result_t control(const ctl::Query& query) override;
    MemoryTraits traits() const override {
        return {.host_accessible = place().type != UMF_MEMORY_TYPE_DEVICE, .shared = true};
    }
    umf_result_t fill_with_zeros(Range range) override;
    umf_result_t copy(void* to, const void* from, size_t size) override;

    umf_result_t change_residency(ze_device_handle_t device, bool add);

private:
    umf_result_t check_not_inherited() const;
    umf_result_t learn_about_device();
    umf_result_t learn_page_size();
    ze_result_t allocate_in_driver(size_t size, size_t alignment, bool external, void** out);
    ze_result_t free_in_driver(void* pointer);
    void discard(void* pointer);
    bool exports_external() const;
    Result<Range> allocation_around(Range range) const;

    const Loader& ze_;
    const unsigned free_policy_;
    const bool has_nt_handles_;
    // A forked child shares its parent's connection to the kernel driver, so what it freed or
    // closed there would be gone for the parent. It only forgets things.
    const ProcessStamp made_;
    Target target_;
    size_t page_size_ = 0;
    size_t cache_line_ = kUsualCacheLine;
    std::atomic<int> use_import_export_{has_nt_handles_};
    std::atomic<int> use_win32_handles_{has_nt_handles_};
    Allocations allocations_;
    Sharing sharing_;
    Copier copier_;
};

} // namespace umf::level_zero
