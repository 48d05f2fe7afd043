#include "provider/host/devdax_provider.hpp"

#include "provider/host/device_claims.hpp"

#include <umf/providers/provider_devdax_memory.h>

namespace umf {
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

    os::Mapping mapping_;
    Range whole_;
    DeviceClaims claims_;
};

} // namespace

constinit const umf_memory_provider_ops_t kDevDaxProviderOps =
    BuiltinProvider::ops<DevDaxProvider>();

} // namespace umf
