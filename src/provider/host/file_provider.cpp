#include "core/api_calls.hpp"
#include "provider/host/file_space.hpp"
#include "provider/host/range_provider.hpp"
#include "utils/os/disk.hpp"
#include "utils/os/huge_pages.hpp"
#include "utils/os/shared_object.hpp"
#include "utils/os/system.hpp"

#include <umf/providers/provider_file_memory.h>

namespace umf {

struct FileParams : Params<FileParams> {
    static constexpr const char* kDefaultName = "FILE";

    PathProvider::GivenPath path;
    os::Protection protection = os::kReadWrite;
    unsigned visibility = UMF_MEM_MAP_PRIVATE;
};

namespace {

constinit HostErrors errors({.success = UMF_FILE_RESULT_SUCCESS,
                             .alloc = UMF_FILE_RESULT_ERROR_ALLOC_FAILED,
                             .free = UMF_FILE_RESULT_ERROR_FREE_FAILED,
                             .purge_force = UMF_FILE_RESULT_ERROR_PURGE_FORCE_FAILED});

constexpr size_t kLeastGrowth = 2 * kMiB;
constexpr size_t kMostSurplus = kGiB;
constexpr size_t kLargestBlock = size_t{1} << 56;

// One mapping of one part of the file. Only the pages of its blocks have storage.
struct Extent : TreeNode, metadata::Object {
    Range part() const { return {offset, range.size}; }

    uint64_t offset = 0;
    // A forked child keeps its private blocks, and leaves the part to its parent.
    ProcessStamp mapped;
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
        auto page = *synchronous ? kDaxPage : os::file_page_size(*file);
        UMF_TRY(page);
        auto provider = make<FileProvider>(*page, Access{params.protection, shared, *synchronous});
        UMF_TRY(provider);
        FileProvider& self = **provider;
        self.takes_storage_ = shared || os::is_in_memory(*file);
        UMF_TRY(self.locate(params.path, *file));
        UMF_TRY(FileSpace::create(std::move(*file), {.path = self.path_.c_str(),
                                                     .unit = self.unit(),
                                                     .least_length = self.least_length(),
                                                     .children_inherit = !shared})
                    .store(&self.space_));
        return provider;
    }

    FileProvider(size_t page, Access access)
        : PathProvider(errors, ipc::BlobKind::File, page, access) {}

    umf_result_t finalize() override UMF_UNCHECKED_LOCKS {
        umf_result_t result = kOk;
        for (const Extent& extent : extents_) {
            keep_first_failure(result, os::unmap(extent.range.pointer(), extent.range.size));
        }
        if (!space_made_.inherited()) {
            keep_first_failure(result, release_storage());
        }
        extents_.delete_all();
        return result;
    }

private:
    size_t unit() const { return std::max(page_, os::view_granularity()); }
    size_t least_length() const { return round_up(kLeastGrowth, unit()); }
    bool on_hugetlbfs() const { return !access_.synchronous && page_ != os::page_size(); }

    Result<heap::Piece*> take(size_t size, size_t alignment) override UMF_REQUIRES(mutex_) {
        if (size == 0 || size > SIZE_MAX - alignment) {
            return fail(kInvalidArgument, "no block has %zu bytes aligned to %zu", size, alignment);
        }
        if (size > kLargestBlock) {
            return fail(kUnknown, "no file can grow by %zu bytes", size);
        }
        UMF_TRY(space_made_.inherited() ? leave_parents_space() : kOk);
        auto piece = ranges_.take(size, alignment);
        if (piece && *piece == nullptr) {
            piece = take_from_new_extent(size, alignment);
        }
        UMF_TRY(piece);
        const Range block = (*piece)->range;
        const uint64_t offset = offset_of(block.base);
        umf_result_t reserved = kOk;
        (*piece)->tag = kKept;
        {
            const Unlock unlocked(mutex_);
            reserved = reserve(block, offset);
        }
        (*piece)->tag = 0;
        if (reserved != kOk) {
            give_back(**piece);
            return kUnknown;
        }
        return piece;
    }

    // The parent decides which of its offsets have storage, so the child can't rely on any.
    umf_result_t leave_parents_space() UMF_REQUIRES(mutex_) {
        for (heap::Piece& piece : ranges_.pieces()) {
            if (piece.free) {
                UMF_TRY(ranges_.take_part(piece, piece.range));
                piece.tag = kKept;
            }
        }
        UMF_TRY(space_->create_another().store(&space_));
        space_made_ = {};
        return kOk;
    }

    // The rest of the last page may be another block's.
    umf_result_t reserve(Range block, uint64_t offset) {
        const size_t pages = round_up(block.size, page_);
        if (on_hugetlbfs() && !access_.shared) {
            return os::populate({block.base, pages}, access_.protection);
        }
        if (!takes_storage_) {
            return kOk;
        }
        auto file = space_->file();
        UMF_TRY(file);
        const umf_result_t result = os::reserve_storage(**file, {offset, pages});
        return result == kNotSupported ? os::write_zeros(**file, {offset, block.size}) : result;
    }

    Result<heap::Piece*> take_from_new_extent(size_t size, size_t alignment) UMF_REQUIRES(mutex_) {
        // Its part can then join the next, so that ever larger requests don't lengthen the file.
        if (const Extent* idle = extents_.containing(std::exchange(idle_extent_, 0))) {
            retire_if_free(*ranges_.containing(idle->range.base));
        }
        // Growing in proportion keeps the mappings few. Huge pages are set aside when mapped.
        const size_t needed = round_up(size, unit());
        const size_t ample = round_down(
            std::clamp(ranges_.total_bytes() / 8, kLeastGrowth, kMostSurplus), kLeastGrowth);
        auto extent = make<Extent>();
        UMF_TRY(extent);
        {
            const Unlock unlocked(mutex_);
            auto file = space_->file();
            if (!file || (takes_storage_ && os::check_room(**file, needed) != kOk)) {
                return kUnknown;
            }
            if (ample <= needed || on_hugetlbfs() ||
                map_part(**extent, **file, ample, alignment) != kOk) {
                UMF_TRY(map_part(**extent, **file, needed, alignment));
            }
        }
        const Range addresses = (*extent)->range;
        auto whole = ranges_.add_extent(addresses);
        if (!whole) {
            unmap_part(**extent);
            return whole;
        }
        extents_.insert(*extent->release());
        auto piece = ranges_.take_part(**whole, {addresses.base, size});
        if (!piece) {
            retire_if_free(**whole);
        }
        return piece;
    }

    umf_result_t map_part(Extent& extent, const os::Handle& file, size_t size, size_t alignment) {
        auto part = space_->take(size);
        if (!part) {
            return kUnknown;
        }
        auto mapping = map(file, *part, alignment);
        if (!mapping) {
            errors.fail(HostError::Alloc);
            report_cleanup(space_->give_back(*part));
            return kProviderSpecific;
        }
        extent.range = {address_of(mapping->release()), size};
        extent.offset = part->base;
        return kOk;
    }

    void unmap_part(const Extent& extent) UMF_REQUIRES(mutex_) {
        const Unlock unlocked(mutex_);
        report_cleanup(os::unmap(extent.range.pointer(), extent.range.size));
        report_cleanup(space_->give_back(extent.part()));
    }

    void retire_if_free(heap::Piece& piece) UMF_REQUIRES(mutex_) {
        Extent& extent = *extents_.containing(piece.range.base);
        if (piece.free && piece.range == extent.range) {
            const Owned<Extent> retired(&extent);
            ranges_.remove_extent(piece);
            extents_.remove(extent);
            last_found_ = nullptr;
            unmap_part(extent);
        }
    }

    void give_back(heap::Piece& piece) override UMF_REQUIRES(mutex_) {
        const Range block = piece.range;
        const Extent& extent = *extents_.containing(block.base);
        if (extent.mapped.inherited()) {
            piece.tag = kKept;
            const Unlock unlocked(mutex_);
            drop_private_pages(freed_pages(block, block));
            return;
        }
        // What lies within the file's least length may as well stay mapped.
        const bool stays = extent.part().end() <= least_length();
        heap::Piece* free = &ranges_.give_back(piece);
        const Range pages = freed_pages(block, free->range);
        if (pages.size != 0 && (stays || free->range != extent.range)) {
            free = &discard(*free, pages);
        }
        if (stays) {
            idle_extent_ = extent.range.base;
        } else {
            retire_if_free(*free);
        }
    }

    // Gives the free piece that the pages are then part of.
    heap::Piece& discard(heap::Piece& free, Range pages) UMF_REQUIRES(mutex_) {
        auto leaving = ranges_.take_part(free, pages);
        if (!leaving) {
            report_cleanup(leaving.code());
            return free;
        }
        (*leaving)->tag = kKept;
        const Range offsets{offset_of(pages.base), pages.size};
        {
            const Unlock unlocked(mutex_);
            drop_private_pages(pages);
            report_cleanup(space_->discard(offsets));
        }
        return ranges_.give_back(**leaving);
    }

    void drop_private_pages(Range pages) const {
        if (!access_.shared && pages.size != 0) {
            report_cleanup(os::purge_now(pages.pointer(), pages.size));
        }
    }

    umf_result_t zero(Range range) override {
        // Such a file can't be written to, and a page that was dropped might not be had again.
        if (on_hugetlbfs()) {
            return os::overwrite_with_zeros(range.pointer(), range.size);
        }
        const size_t whole = round_down(range.size, os::page_size());
        if (!access_.shared) {
            UMF_TRY(os::purge_now(range.pointer(), whole));
            return os::overwrite_with_zeros(pointer_to(range.base + whole), range.size - whole);
        }
        auto file = space_->file();
        UMF_TRY(file);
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
            UMF_TRY(os::erase_contents(**file, offsets));
            range = {range.base + offsets.size, range.size - offsets.size};
        }
        return kOk;
    }

    uint64_t offset_of(uintptr_t address) const override UMF_REQUIRES(mutex_) {
        const Extent& extent = *extents_.containing(address);
        return extent.offset + (address - extent.range.base);
    }

    // There are few extents, as they grow with the provider.
    std::optional<uintptr_t> address_of_offsets(Range offsets) override UMF_REQUIRES(mutex_) {
        const Extent* extent = last_found_;
        if (extent == nullptr || !extent->part().covers(offsets)) {
            extent = extents_.first();
            while (extent != nullptr && !extent->part().covers(offsets)) {
                extent = AddressTree<Extent>::next(*extent);
            }
        }
        last_found_ = extent;
        return extent != nullptr
                   ? std::optional(extent->range.base + (offsets.base - extent->offset))
                   : std::nullopt;
    }

    // Nothing tells where an earlier run's mappings ended, so old bytes are mapped in one piece.
    umf_result_t prepare_claim(Range offsets) override UMF_REQUIRES(mutex_) {
        if (address_of_offsets(offsets)) {
            return kOk;
        }
        auto extent = make<Extent>();
        UMF_TRY(extent);
        FileSpace::Found found;
        Result<os::Mapping> mapping = kUnknown;
        {
            const Unlock unlocked(mutex_);
            UMF_TRY(space_->take_around(offsets).store(&found));
            auto file = space_->file();
            mapping = file ? map(**file, found.part, page_) : file.code();
        }
        const Range addresses{address_of(mapping->address()), found.part.size};
        const Range old{addresses.base, round_up(found.old_bytes, page_)};
        auto whole = mapping ? ranges_.add_extent(addresses) : mapping.code();
        auto piece = whole && old.size != 0 ? ranges_.take_part(**whole, old) : whole;
        if (!piece) {
            if (whole) {
                ranges_.remove_extent(**whole);
            }
            space_->put_back(found.part);
            return piece.code();
        }
        (*piece)->tag = kOld;
        (*extent)->range = {address_of(mapping->release()), addresses.size};
        (*extent)->offset = found.part.base;
        extents_.insert(*extent->release());
        return kOk;
    }

    // There may be holes. Where storage can't be reserved, none of them may be filled with zeros.
    umf_result_t secure_claim(Range addresses) override UMF_REQUIRES(mutex_) {
        const Range offsets{offset_of(addresses.base), addresses.size};
        const Unlock unlocked(mutex_);
        auto file = space_->file();
        UMF_TRY(file);
        const umf_result_t result = os::reserve_storage(**file, offsets);
        return result == kNotSupported ? kOk : result;
    }

    umf_result_t release_old_bytes() override UMF_REQUIRES(mutex_) {
        {
            const Unlock unlocked(mutex_);
            UMF_TRY(space_->release_old());
        }
        Vector<heap::Piece*> old;
        for (heap::Piece& piece : ranges_.pieces()) {
            UMF_TRY(!piece.free && piece.tag == kOld ? old.push_back(&piece) : kOk);
        }
        for (heap::Piece* piece : old) {
            give_back(*piece);
        }
        return kOk;
    }

    umf_result_t write_back(Range addresses) override {
        if (!access_.synchronous) {
            auto file = space_->file();
            UMF_TRY(file);
            UMF_TRY(os::write_back(**file, addresses));
        }
        if (!name_is_durable_) {
            UMF_TRY(os::write_back_name(path_));
            name_is_durable_ = true;
        }
        return kOk;
    }

    umf_result_t release_storage() UMF_REQUIRES(mutex_) {
        umf_result_t result = kOk;
        uint64_t kept_end = 0;
        for (const heap::Piece& piece : ranges_.pieces()) {
            if (extents_.containing(piece.range.base)->mapped.inherited()) {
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

    // Replaced only by a forked child's first allocation, before anything there uses it.
    Owned<FileSpace> space_;
    ProcessStamp space_made_ UMF_GUARDED_BY(mutex_);
    AddressTree<Extent> extents_ UMF_GUARDED_BY(mutex_);
    const Extent* last_found_ UMF_GUARDED_BY(mutex_) = nullptr;
    // A private mapping of a disk's file never writes to it.
    bool takes_storage_ = true;
    std::atomic<bool> name_is_durable_{false};
    // The address of the one extent that may be wholly free.
    uintptr_t idle_extent_ UMF_GUARDED_BY(mutex_) = 0;
};

} // namespace
} // namespace umf

using namespace umf;
using ParamsHandle = umf_file_memory_provider_params_handle_t;

struct umf_file_memory_provider_params_t : FileParams {};

UMF_PUBLIC const umf_memory_provider_ops_t* umfFileMemoryProviderOps(void) {
    static constinit const auto kOps = BuiltinProvider::ops<FileProvider>();
    return &kOps;
}

UMF_PUBLIC umf_result_t umfFileMemoryProviderParamsCreate(const char* path, ParamsHandle* params) {
    return api::create_params(
        params, [&](auto* made) { return umfFileMemoryProviderParamsSetPath(made, path); });
}

UMF_PUBLIC umf_result_t umfFileMemoryProviderParamsDestroy(ParamsHandle params) {
    return api::destroy_params(params);
}

UMF_PUBLIC umf_result_t umfFileMemoryProviderParamsSetName(ParamsHandle params, const char* name) {
    return api::set_name(params, name);
}

UMF_PUBLIC umf_result_t umfFileMemoryProviderParamsSetPath(ParamsHandle params, const char* path) {
    return api::set_path(params, path);
}

UMF_PUBLIC umf_result_t umfFileMemoryProviderParamsSetProtection(ParamsHandle params,
                                                                 unsigned protection) {
    return api::set_param(params, &FileParams::protection, protection);
}

UMF_PUBLIC umf_result_t
umfFileMemoryProviderParamsSetVisibility(ParamsHandle params, umf_memory_visibility_t visibility) {
    return api::set_param(params, &FileParams::visibility, number_of(visibility));
}
