#include "provider/host/file_provider.hpp"

#include "core/keep_contents.hpp"
#include "provider/host/file_space.hpp"
#include "utils/os/shared_object.hpp"
#include "utils/os/system.hpp"

#include <umf/providers/provider_file_memory.h>

namespace umf {
namespace {

constinit HostErrors errors({.success = UMF_FILE_RESULT_SUCCESS,
                             .alloc = UMF_FILE_RESULT_ERROR_ALLOC_FAILED,
                             .free = UMF_FILE_RESULT_ERROR_FREE_FAILED,
                             .purge_force = UMF_FILE_RESULT_ERROR_PURGE_FORCE_FAILED});

constexpr size_t kLeastGrowth = 2 * kMiB;
constexpr size_t kMostSurplus = kGiB;
constexpr size_t kLargestBlock = size_t{1} << 56;

// One mapping of one part of the file, all of it with storage.
struct Extent : TreeNode, metadata::Object {
    // NULL once a forked child has begun to append parts of its own.
    heap::Piece* part = nullptr;
};

// Under a private mapping the file is never written, and so holds only zeros.
class FileProvider final : public PathProvider {
public:
    using Parameters = FileParams;

    static Result<Owned<FileProvider>> create(const FileParams& params) {
        UMF_TRY(check_access(params.protection, params.visibility));
        auto file = os::open_or_create_file(params.path.c_str());
        UMF_TRY(file);
        const bool shared = params.visibility == UMF_MEM_MAP_SHARED;
        auto synchronous = shared ? os::maps_synchronously(*file) : false;
        UMF_TRY(synchronous);
        auto provider = make<FileProvider>(Access{params.protection, shared, *synchronous});
        UMF_TRY(provider);
        FileProvider& self = **provider;
        UMF_TRY(self.locate(params.path, *file));
        UMF_TRY(self.start_space(std::move(*file)));
        if (self.space_->grow_to(kLeastGrowth) != kOk) {
            return kUnknown;
        }
        if (shared) {
            self.enlist();
        }
        return provider;
    }

    explicit FileProvider(Access access) : PathProvider(errors, ipc::BlobKind::File, access) {}

    umf_result_t finalize() override {
        delist();
        umf_result_t result = kOk;
        for (const Extent& extent : extents_) {
            keep_first_failure(result, os::unmap(extent.range.pointer(), extent.range.size));
        }
        if (!space_->inherited()) {
            keep_first_failure(result, release_storage());
        }
        extents_.delete_all();
        return result;
    }

private:
    size_t unit() const { return std::max(page_, os::view_granularity()); }

    umf_result_t start_space(os::Handle file) {
        auto space = FileSpace::create(std::move(file), unit());
        UMF_TRY(space);
        UMF_TRY(access_.shared ? kOk : (*space)->guard_against_children());
        for (Extent& extent : extents_) {
            extent.part = nullptr;
        }
        space_ = std::move(*space);
        return kOk;
    }

    Result<heap::Piece*> take(size_t size, size_t alignment) override {
        if (size == 0 || size > SIZE_MAX - alignment) {
            return fail(kInvalidArgument, "no block has %zu bytes aligned to %zu", size, alignment);
        }
        if (auto piece = ranges_.take(size, alignment); !piece || *piece != nullptr) {
            return piece;
        }
        if (size > kLargestBlock) {
            return fail(kUnknown, "no file can grow by %zu bytes", size);
        }
        if (space_->inherited()) {
            auto file = os::reopen(space_->file());
            UMF_TRY(file);
            UMF_TRY(start_space(std::move(*file)));
        }
        retire_free_extents();
        // Growing in proportion keeps the mappings few.
        const size_t needed = round_up(size, unit());
        const size_t ample = round_down(
            std::clamp(ranges_.total_bytes() / 8, kLeastGrowth, kMostSurplus), kLeastGrowth);
        if (ample <= needed || add_extent(ample, alignment) != kOk) {
            UMF_TRY(add_extent(needed, alignment));
        }
        return ranges_.take(size, alignment);
    }

    // Their parts can then join, so that ever larger requests don't make the file ever longer.
    void retire_free_extents() {
        for (Extent& extent : extents_) {
            heap::Piece& piece = *ranges_.containing(extent.range.base);
            if (piece.free && piece.range == extent.range &&
                os::unmap(extent.range.pointer(), extent.range.size) == kOk) {
                ranges_.remove_extent(piece);
                report_cleanup(extent.part != nullptr ? space_->give_back(*extent.part) : kOk);
                extents_.remove(extent);
                delete &extent;
            }
        }
    }

    umf_result_t add_extent(size_t size, size_t alignment) {
        auto extent = make<Extent>();
        UMF_TRY(extent);
        heap::Piece*& part = (*extent)->part;
        if (os::check_room(space_->file(), size) != kOk || space_->take(size).store(&part) != kOk) {
            return kUnknown;
        }
        auto address = map_with_storage(part->range, alignment);
        if (!address) {
            report_cleanup(space_->give_back(*part));
            return address.code();
        }
        (*extent)->range = {address_of(*address), size};
        extents_.insert(*extent->release());
        return kOk;
    }

    Result<void*> map_with_storage(Range offsets, size_t alignment) {
        auto mapping = map(space_->file(), offsets, alignment);
        if (!mapping) {
            return errors.fail(HostError::Alloc);
        }
        if (space_->reserve(offsets) != kOk) {
            return kUnknown;
        }
        UMF_TRY(ranges_.add_extent({address_of(mapping->address()), offsets.size}));
        return mapping->release();
    }

    void give_back(heap::Piece& piece) override {
        if (access_.shared && KeepContents::requested()) {
            piece.tag = kKept;
        } else {
            ranges_.give_back(piece);
        }
    }

    umf_result_t zero(Range range) override {
        const size_t whole = round_down(range.size, os::page_size());
        if (!access_.shared) {
            UMF_TRY(os::purge_now(range.pointer(), whole));
            return os::overwrite_with_zeros(pointer_to(range.base + whole), range.size - whole);
        }
        while (range.size != 0) {
            Range offsets;
            {
                const Lock lock(mutex_);
                const Extent* extent = extents_.containing(range.base);
                if (extent == nullptr) {
                    return fail(kInvalidArgument, "%p was freed during its purge", range.pointer());
                }
                offsets = {offset_of(range.base),
                           std::min(range.size, extent->range.end() - range.base)};
            }
            UMF_TRY(os::write_zeros(space_->file(), offsets));
            range = {range.base + offsets.size, range.size - offsets.size};
        }
        return kOk;
    }

    uint64_t offset_of(uintptr_t address) const override {
        const Extent& extent = *extents_.containing(address);
        return extent.part->range.base + (address - extent.range.base);
    }

    umf_result_t release_storage() {
        umf_result_t result = kOk;
        uint64_t kept_end = 0;
        for (const heap::Piece& piece : ranges_.pieces()) {
            if (extents_.containing(piece.range.base)->part == nullptr) {
                continue;
            }
            const Range offsets{offset_of(piece.range.base), piece.range.size};
            if (piece.free || !access_.shared) {
                keep_first_failure(result, space_->discard(offsets));
            } else {
                kept_end = std::max<uint64_t>(kept_end, round_up(offsets.end(), page_));
            }
        }
        keep_first_failure(result, space_->trim(kept_end));
        return result;
    }

    Owned<FileSpace> space_;
    AddressTree<Extent> extents_;
};

} // namespace

constinit const umf_memory_provider_ops_t kFileProviderOps = BuiltinProvider::ops<FileProvider>();

} // namespace umf
