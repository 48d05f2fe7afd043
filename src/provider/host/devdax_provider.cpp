#include "core/api_calls.hpp"
#include "provider/host/device_claims.hpp"
#include "provider/host/range_provider.hpp"

#include <umf/providers/provider_devdax_memory.h>

namespace umf {

struct DevDaxParams : Params<DevDaxParams> {
    static constexpr const char* kDefaultName = "DEVDAX";

    PathProvider::GivenPath path;
    size_t size = 0;
    os::Protection protection = os::kReadWrite;
};

namespace {

constinit HostErrors errors({.success = UMF_DEVDAX_RESULT_SUCCESS,
                             .alloc = UMF_DEVDAX_RESULT_ERROR_ALLOC_FAILED,
                             .free = UMF_DEVDAX_RESULT_ERROR_FREE_FAILED,
                             .purge_force = UMF_DEVDAX_RESULT_ERROR_PURGE_FORCE_FAILED});

// Every provider on a device maps all of it, and takes pages for itself block by block.
class DevDaxProvider final : public PathProvider {
public:
    using Parameters = DevDaxParams;

    static Result<Owned<DevDaxProvider>> create(const DevDaxParams& params) {
        const char* path = params.path.c_str();
        if (params.size == 0) {
            return fail(kInvalidArgument, "a devdax provider needs the size of %s", path);
        }
        auto device = os::open_dax_device(path);
        UMF_TRY(device);
        auto size = os::dax_device_size(*device);
        UMF_TRY(size);
        // The system would map too much without complaint, and fault on its use.
        if (*size != 0 && params.size > *size) {
            return fail(kUnknown, "%s has only %zu bytes, not %zu", path, *size, params.size);
        }
        if (params.size % kDaxPage != 0) {
            return fail(kUnknown, "cannot map %zu bytes of %s: they are not whole pages of 2 MiB",
                        params.size, path);
        }
        auto provider = make<DevDaxProvider>(params.protection);
        UMF_TRY(provider);
        DevDaxProvider& self = **provider;
        UMF_TRY(self.locate(params.path, *device));
        if (self.map(*device, {0, params.size}, kDaxPage).store(&self.mapping_) != kOk) {
            return kUnknown;
        }
        self.whole_ = {address_of(self.mapping_.address()), params.size};
        UMF_TRY(self.claims_.start(*device, params.size, kDaxPage));
        UMF_TRY(self.add_memory(self.whole_));
        return provider;
    }

    explicit DevDaxProvider(os::Protection protection)
        : PathProvider(errors, ipc::BlobKind::DevDax, kDaxPage,
                       {.protection = protection, .synchronous = true}) {}

    umf_result_t finalize() override { return os::unmap(mapping_.release(), whole_.size); }

private:
    using Choice = DeviceClaims::OwnMappedPages;

    Result<heap::Piece*> take(size_t size, size_t alignment) override UMF_REQUIRES(mutex_) {
        if (size == 0 || size > whole_.size) {
            return nullptr;
        }
        if (stage_ == Stage::Claiming) {
            return fail(kOutOfMemory, "the device's other bytes may yet be claimed; call "
                                      "umfxPoolReleaseUnclaimed before allocating");
        }
        for (const Choice choice : {Choice::Avoid, Choice::Reuse}) {
            for (heap::Piece& piece : ranges_.pieces()) {
                if (auto taken = take_from(piece, size, alignment, choice); !taken || *taken) {
                    return taken;
                }
            }
        }
        return nullptr;
    }

    Result<heap::Piece*> take_from(heap::Piece& piece, size_t size, size_t alignment, Choice choice)
        UMF_REQUIRES(mutex_) {
        Range block{round_up(piece.range.base, alignment), size};
        while (piece.free && piece.range.covers(block)) {
            auto obstacle = claims_.claim({offset_of(block.base), round_up(size, page_)}, choice);
            UMF_TRY(obstacle);
            if (!*obstacle) {
                auto taken = ranges_.take_part(piece, block);
                if (!taken) {
                    release_pages(block, piece.range);
                }
                return taken;
            }
            block.base = round_up(whole_.base + std::min(**obstacle, whole_.size), alignment);
        }
        return nullptr;
    }

    void give_back(heap::Piece& piece) override UMF_REQUIRES(mutex_) {
        const Range block = piece.range;
        release_pages(block, ranges_.give_back(piece).range);
    }

    void release_pages(Range block, Range free) UMF_REQUIRES(mutex_) {
        if (const Range pages = freed_pages(block, free); pages.size != 0) {
            report_cleanup(claims_.release({offset_of(pages.base), pages.size}));
        }
    }

    // A page that is wholly free may be another provider's.
    bool may_purge(const heap::Piece& piece, uintptr_t end) const override {
        return !piece.free || round_up(piece.range.base, page_) >= end;
    }

    uint64_t offset_of(uintptr_t address) const override { return address - whole_.base; }

    std::optional<uintptr_t> address_of_offsets(Range offsets) override {
        return Range{0, whole_.size}.covers(offsets) ? std::optional(whole_.base + offsets.base)
                                                     : std::nullopt;
    }

    umf_result_t prepare_claim(Range offsets) override UMF_REQUIRES(mutex_) {
        if (!address_of_offsets(offsets)) {
            return fail(kInvalidArgument, "%zu bytes at offset %zu pass the end of %s",
                        offsets.size, offsets.base, path_.c_str());
        }
        return kOk;
    }

    umf_result_t secure_claim(Range addresses) override UMF_REQUIRES(mutex_) {
        auto obstacle = claims_.claim({offset_of(addresses.base), addresses.size}, Choice::Reuse);
        UMF_TRY(obstacle);
        if (*obstacle) {
            return fail(kOutOfResources,
                        "another provider, or a peer of an earlier one, has those pages of %s",
                        path_.c_str());
        }
        stage_ = stage_ == Stage::Released ? stage_ : Stage::Claiming;
        return kOk;
    }

    // Pages that an earlier owner's peers have mapped are not handed out in any case.
    umf_result_t release_old_bytes() override UMF_REQUIRES(mutex_) {
        auto others = claims_.has_other_providers();
        UMF_TRY(others);
        if (*others) {
            return fail(kOutOfResources, "another provider uses %s; destroy that first",
                        path_.c_str());
        }
        stage_ = Stage::Released;
        return kOk;
    }

    bool free_bytes_are_old() const override UMF_REQUIRES(mutex_) {
        return stage_ != Stage::Released;
    }

    // The device counts as empty until a claim shows that it is not.
    enum class Stage { Empty, Claiming, Released };

    Stage stage_ UMF_GUARDED_BY(mutex_) = Stage::Empty;
    os::Mapping mapping_;
    Range whole_;
    DeviceClaims claims_;
};

} // namespace
} // namespace umf

using namespace umf;
using ParamsHandle = umf_devdax_memory_provider_params_handle_t;

struct umf_devdax_memory_provider_params_t : DevDaxParams {};

UMF_PUBLIC const umf_memory_provider_ops_t* umfDevDaxMemoryProviderOps(void) {
    static constinit const auto kOps = BuiltinProvider::ops<DevDaxProvider>();
    return &kOps;
}

UMF_PUBLIC umf_result_t umfDevDaxMemoryProviderParamsCreate(const char* path, size_t size,
                                                            ParamsHandle* params) {
    return api::create_params(params, [&](auto* made) {
        return umfDevDaxMemoryProviderParamsSetDeviceDax(made, path, size);
    });
}

UMF_PUBLIC umf_result_t umfDevDaxMemoryProviderParamsDestroy(ParamsHandle params) {
    return api::destroy_params(params);
}

UMF_PUBLIC umf_result_t umfDevDaxMemoryProviderParamsSetName(ParamsHandle params,
                                                             const char* name) {
    return api::set_name(params, name);
}

UMF_PUBLIC umf_result_t umfDevDaxMemoryProviderParamsSetDeviceDax(ParamsHandle params,
                                                                  const char* path, size_t size) {
    UMF_TRY(api::set_path(params, path));
    return api::set_param(params, &DevDaxParams::size, size);
}

UMF_PUBLIC umf_result_t umfDevDaxMemoryProviderParamsSetProtection(ParamsHandle params,
                                                                   unsigned protection) {
    if (protection == 0 || protection > os::kAllProtectionBits) {
        return fail(kInvalidArgument, "%#x is no set of protection bits", protection);
    }
    return api::set_param(params, &DevDaxParams::protection, protection);
}
