#include "provider/host/range_provider.hpp"

#include "utils/os/cancellation.hpp"
#include "utils/os/system.hpp"

namespace umf {

umf_result_t RangeProvider::add_memory(Range range) {
    const Lock lock(mutex_);
    return ranges_.add_extent(range).code();
}

Range RangeProvider::freed_pages(Range block, Range free) const {
    const uintptr_t start = std::max(round_down(block.base, page_), round_up(free.base, page_));
    const uintptr_t end = std::min(round_up(block.end(), page_), round_down(free.end(), page_));
    return start < end ? Range{start, end - start} : Range{};
}

Result<heap::Piece*> RangeProvider::take(size_t size, size_t alignment) {
    return size != 0 ? ranges_.take(size, alignment) : nullptr;
}

Result<void*> RangeProvider::alloc(size_t size, size_t alignment) {
    const os::NoCancellation no_cancellation;
    if (!is_zero_or_power_of_two(alignment)) {
        return fail_alignment(alignment);
    }
    const Lock lock(mutex_);
    auto piece = take(size, std::max(alignment, page_));
    UMF_TRY(piece);
    if (*piece == nullptr) {
        return fail(kOutOfMemory, "provider \"%s\" has no room for %zu bytes", name(), size);
    }
    return (*piece)->range.pointer();
}

Result<heap::Piece*> RangeProvider::find_block(const void* pointer, size_t size) const {
    heap::Piece* piece = ranges_.taken_at(address_of(pointer));
    if (piece == nullptr || piece->tag != 0 || (size != 0 && size != piece->range.size)) {
        return fail(kInvalidArgument, "%p starts no live block of %zu bytes", pointer, size);
    }
    return piece;
}

umf_result_t RangeProvider::free(void* pointer, size_t size) {
    const os::NoCancellation no_cancellation;
    const Lock lock(mutex_);
    auto piece = find_block(pointer, size);
    UMF_TRY(piece);
    give_back(**piece);
    return kOk;
}

umf_result_t RangeProvider::keep(Range range) {
    const Lock lock(mutex_);
    auto piece = find_block(range.pointer(), range.size);
    UMF_TRY(piece);
    (*piece)->tag = kKept;
    return kOk;
}

umf_result_t RangeProvider::check_adoptable(Range range, bool transferred) {
    const Lock lock(mutex_);
    return transferred ? find_block(range.pointer(), range.size).code() : kOk;
}

bool RangeProvider::starts_allocation(const void* pointer) {
    const Lock lock(mutex_);
    return ranges_.taken_at(address_of(pointer)) != nullptr;
}

umf_result_t RangeProvider::last_native_error(const char** message, int32_t* code) {
    return errors_.describe_last(message, code);
}

bool RangeProvider::covers(Range range) {
    const Lock lock(mutex_);
    for (size_t done = 0; done < range.size;) {
        const heap::Piece* piece = ranges_.containing(range.base + done);
        if (piece == nullptr) {
            return false;
        }
        done = std::min(piece->range.end() - range.base, range.size);
        if (!may_purge(*piece, range.base + done)) {
            return false;
        }
    }
    return true;
}

// The rest of the last page may be another block's, or lie beyond the caller's buffer.
umf_result_t RangeProvider::zero(Range range) {
    const size_t whole = round_down(range.size, os::page_size());
    UMF_TRY(os::zero_pages(range.pointer(), whole));
    return os::overwrite_with_zeros(pointer_to(range.base + whole), range.size - whole);
}

umf_result_t RangeProvider::purge_force(void* pointer, size_t size) {
    const os::NoCancellation no_cancellation;
    const Range range{address_of(pointer), size};
    if (range.base % os::page_size() != 0 || !covers(range)) {
        os::set_last_error(os::kInvalidParameterError);
        fail(kInvalidArgument, "%zu bytes at %p are not pages of this provider", size, pointer);
    } else if (size == 0 || zero(range) == kOk) {
        return kOk;
    }
    return errors_.fail(HostError::PurgeForce);
}

umf_result_t RangeProvider::split(void* pointer, size_t total, size_t first) {
    if (first == 0 || first >= total) {
        return fail(kInvalidArgument, "a block of %zu bytes has no middle at %zu", total, first);
    }
    const Lock lock(mutex_);
    auto piece = find_block(pointer, total);
    UMF_TRY(piece);
    return ranges_.divide(**piece, first).code();
}

umf_result_t RangeProvider::merge(void* lower, void* upper, size_t total) {
    const Lock lock(mutex_);
    auto low = find_block(lower, 0);
    UMF_TRY(low);
    auto high = find_block(upper, 0);
    UMF_TRY(high);
    if ((*low)->range.size + (*high)->range.size != total) {
        return fail(kInvalidArgument, "%p and %p do not add up to %zu bytes", lower, upper, total);
    }
    // Pools ask whenever two addresses meet.
    return ranges_.unite(**low, **high) ? kOk : refuse(kInvalidArgument, "the blocks are apart");
}

umf_result_t PathProvider::locate(const GivenPath& path, const os::Handle& object) {
    UMF_TRY(os::make_absolute(path.c_str(), path_));
    return os::identify(object.native()).store(&object_);
}

Result<os::Mapping> PathProvider::map(const os::Handle& object, Range offsets,
                                      size_t alignment) const {
    return os::Mapping::of(object, {.offset = offsets.base,
                                    .size = offsets.size,
                                    .alignment = alignment,
                                    .protection = access_.protection,
                                    .copy_on_write = !access_.shared,
                                    .synchronous = access_.synchronous});
}

MemoryTraits PathProvider::traits() const {
    return {.host_accessible = os::allows_read_and_write(access_.protection),
            .shared = access_.shared,
            .persistent = access_.shared && blob_kind_ == ipc::BlobKind::File,
            .export_granule = access_.shared ? page_ : 0};
}

umf_result_t PathProvider::check_shared() const {
    return access_.shared ? kOk : fail_as_private(name());
}

Result<size_t> PathProvider::ipc_blob_size() {
    UMF_TRY(check_shared());
    return ipc::host_blob_size(blob_kind_);
}

umf_result_t PathProvider::get_ipc_blob(const void* pointer, size_t size, void* blob) {
    UMF_TRY(check_shared());
    const Lock lock(mutex_);
    const Range part{address_of(pointer), size};
    const heap::Piece* piece = ranges_.containing(part.base);
    if (piece == nullptr || piece->free || piece->tag != 0 ||
        size > piece->range.end() - part.base ||
        (part.base != piece->range.base && part.base % page_ != 0)) {
        return fail(kInvalidArgument, "%zu bytes at %p are not pages of one block", size, pointer);
    }
    return ipc::write_host_blob(blob, blob_kind_,
                                {.header = {},
                                 .route = {.object = object_},
                                 .offset = offset_of(address_of(pointer)),
                                 .size = size,
                                 .page_size = page_,
                                 .protection = access_.protection,
                                 .synchronous = access_.synchronous},
                                path_.view());
}

umf_result_t PathProvider::put_ipc_blob(void* blob) {
    UMF_TRY(check_shared());
    auto fields = ipc::read_host_blob(blob, blob_kind_);
    UMF_TRY(fields);
    return fields->route.object == object_
               ? kOk
               : fail(kInvalidArgument, "the handle is not for %s", path_.c_str());
}

Result<void*> PathProvider::open_ipc_blob(void* blob) {
    UMF_TRY(check_shared());
    auto address = ipc::map_host_blob(blob, blob_kind_);
    UMF_TRY(errors_.note(address.code(), HostError::Alloc));
    return address;
}

umf_result_t PathProvider::close_ipc_mapping(void* pointer, size_t /*size*/) {
    UMF_TRY(check_shared());
    return errors_.note(ipc::unmap_host_blob(pointer), HostError::Free);
}

} // namespace umf
