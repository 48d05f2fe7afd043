#include "ipc/host_blob.hpp"

#include "utils/address_tree.hpp"
#include "utils/hash_table.hpp"
#include "utils/mutex.hpp"
#include "utils/os/file.hpp"
#include "utils/os/huge_pages.hpp"
#include "utils/os/platform.hpp"
#include "utils/os/shared_object.hpp"

namespace umf::ipc {
namespace {

constexpr size_t kNameRoom = 256;
constexpr size_t kPathRoom = 4096;
static_assert(sizeof(HostBlob) == 96 && std::has_unique_object_representations_v<HostBlob>);

// An exporter that grows sends windows that follow each other in its backing. Such a run is mapped
// ahead by its own length, up to this, so that most of its windows need no system call.
constexpr size_t kMostAhead = 32 * kMiB;

// The range is the exported part; the pages may reach further on both sides.
struct HostView : TreeNode, metadata::Object {
    Range pages;
    // For anonymous memory: one descriptor serves all its mappings, and goes with the last.
    PeerObject backing;
    // The bytes of the run that it ends, or 0 if no window can follow it.
    size_t run = 0;
    // Of the window that would follow.
    HashKey key;
    HostView* next_in_bucket = nullptr;
};

struct State {
    void enter(HostView& view) UMF_REQUIRES(mutex) {
        views.insert(view);
        if (view.run != 0) {
            run_ends.insert(view);
        }
    }

    void end_run_at(HostView& view) UMF_REQUIRES(mutex) {
        if (std::exchange(view.run, 0) != 0) {
            run_ends.remove(view);
        }
    }

    Mutex mutex;
    AddressTree<HostView> views UMF_GUARDED_BY(mutex);
    HashTable<HostView> run_ends UMF_GUARDED_BY(mutex);
};

constinit Immortal<State> state;

Result<os::Handle> open_location(const char* location, const HostBlob& fields, bool writable) {
    // A name goes with its provider.
    if (auto kept = PeerObject::copy_if_kept(fields.route); !kept || *kept) {
        return kept;
    }
    auto handle = fields.header.kind == BlobKind::Os ? os::open_named_object(location, writable)
                                                     : os::open_existing_file(location, writable);
    UMF_TRY(handle);
    auto object = os::identify(handle->native());
    UMF_TRY(object);
    if (*object != fields.route.object) {
        return fail(kInvalidArgument, "%s is no longer the object that the handle was made for",
                    location);
    }
    return handle;
}

// The lock lasts as long as the mapping that is made from this opening.
umf_result_t mark_device_pages(const os::Handle& device, Range offsets) {
    auto locked =
        os::try_lock(device, {os::kUserLocks + offsets.base, offsets.size}, os::LockKind::Shared);
    UMF_TRY(locked);
    return *locked ? kOk
                   : fail(kInvalidArgument, "another program has locked all of the file or device");
}

// Pages beyond the end of a file can be mapped, and fault on use.
umf_result_t check_file_has(const os::Handle& file, uint64_t end) {
    auto length = os::object_size(file);
    UMF_TRY(length);
    return *length >= end ? kOk
                          : fail(kInvalidArgument, "the file no longer has the handle's bytes");
}

const char* location_in(const void* blob) {
    return static_cast<const char*>(blob) + sizeof(HostBlob);
}

// The exporter may have huge pages, which map as such only at their own alignment.
size_t alignment_for(const HostBlob& fields) {
    return fields.header.kind == BlobKind::Os && !os::kIsWindows &&
                   fields.size >= os::kUsualHugePage
               ? std::max<size_t>(fields.page_size, os::kUsualHugePage)
               : fields.page_size;
}

// Makes the view the end of a run, and gives it the pages that were mapped ahead if they will do.
void continue_run(HostView& view, const HostBlob& fields, os::Protection protection) {
    if (fields.may_map_ahead == 0 || (fields.offset | fields.size) % os::page_size() != 0) {
        return;
    }
    view.key = {fields.route.secret, (fields.offset + fields.size) | protection};
    view.run = fields.size;
    const Lock lock(state->mutex);
    HostView* last = state->run_ends.find({fields.route.secret, fields.offset | protection});
    if (last == nullptr) {
        return;
    }
    view.run += last->run;
    state->end_run_at(*last);
    const Range ahead{last->range.end(), last->pages.end() - last->range.end()};
    if (ahead.size >= fields.size && (ahead.base - fields.offset) % alignment_for(fields) == 0) {
        last->pages.size -= ahead.size;
        view.pages = ahead;
        view.range = {ahead.base, fields.size};
    }
}

umf_result_t map_view(HostView& view, const HostBlob& fields, const char* location,
                      os::Protection protection) {
    os::Handle opened;
    PeerObject::Loan fetched;
    UMF_TRY(*location != '\0'
                ? open_location(location, fields, (protection & UMF_PROTECTION_WRITE) != 0)
                      .store(&opened)
                : view.backing.borrow().store(&fetched));
    const size_t alignment = alignment_for(fields);
    const uint64_t start = round_down(fields.offset, std::max(alignment, os::view_granularity()));
    const size_t length = round_up(fields.offset + fields.size, fields.page_size) - start;
    if (fields.header.kind != BlobKind::Os) {
        UMF_TRY(mark_device_pages(opened, {start, length}));
    }
    if (fields.header.kind == BlobKind::File) {
        UMF_TRY(check_file_has(opened, fields.offset + fields.size));
    }
    const size_t earlier = view.run - std::min<size_t>(view.run, fields.size);
    const size_t wanted = round_down(std::min(earlier, kMostAhead), fields.size);
    for (size_t ahead = wanted != 0 && os::idle_mappings_are_free() ? wanted : 0;; ahead = 0) {
        if (auto pages = os::map_object(opened ? opened : fetched.checked(),
                                        {.offset = start,
                                         .size = length + ahead,
                                         .alignment = alignment,
                                         .protection = protection,
                                         .synchronous = fields.synchronous != 0})) {
            view.pages = {address_of(*pages), length + ahead};
            view.range = {address_of(*pages) + (fields.offset - start), fields.size};
            return kOk;
        }
        if (ahead == 0) {
            return kProviderSpecific;
        }
    }
}

} // namespace

size_t host_blob_size(BlobKind kind) {
    if (kind == BlobKind::Os) {
        return sizeof(HostBlob) + kNameRoom;
    }
    return kind == BlobKind::File || kind == BlobKind::DevDax ? sizeof(HostBlob) + kPathRoom : 0;
}

umf_result_t write_host_blob(void* blob, BlobKind kind, const HostBlob& fields,
                             std::string_view location) {
    const size_t size = host_blob_size(kind);
    if (location.size() >= size - sizeof fields) {
        return fail(kInvalidArgument, "a path of %zu bytes is too long to share", location.size());
    }
    std::memset(blob, 0, size);
    std::memcpy(blob, &fields, sizeof fields);
    std::copy(location.begin(), location.end(), static_cast<char*>(blob) + sizeof fields);
    seal_blob(blob, size, kind);
    return kOk;
}

Result<HostBlob> read_host_blob(const void* blob, BlobKind kind) {
    const size_t size = host_blob_size(kind);
    UMF_TRY(check_blob(blob, size, kind));
    HostBlob fields;
    std::memcpy(&fields, blob, sizeof fields);
    constexpr uint64_t kLargest = uint64_t{1} << 56;
    if (static_cast<const char*>(blob)[size - 1] != '\0' || fields.size == 0 ||
        fields.size > kLargest || fields.offset > kLargest || fields.page_size > kGiB ||
        !std::has_single_bit(fields.page_size) ||
        (kind == BlobKind::Os ? std::strchr(location_in(blob), '/') != nullptr
                              : *location_in(blob) == '\0')) {
        return fail(kInvalidArgument, "the handle describes impossible memory");
    }
    return fields;
}

umf_result_t visit_host_backing(const void* blob, BlobKind kind,
                                FunctionRef<umf_result_t(const Route&, PeerObject::Obtain)> visit) {
    auto fields = read_host_blob(blob, kind);
    if (!fields || kind != BlobKind::Os) {
        return fields.code();
    }
    const char* name = location_in(blob);
    return visit(fields->route, [&] {
        return *name != '\0' ? open_location(name, *fields, true) : fetch(fields->route);
    });
}

Result<void*> map_host_blob(const void* blob, BlobKind kind, bool read_only) {
    auto fields = read_host_blob(blob, kind);
    UMF_TRY(fields);
    auto view = make<HostView>();
    UMF_TRY(view);
    const os::Protection protection =
        fields->protection & (read_only ? ~unsigned{UMF_PROTECTION_WRITE} : os::kAllProtectionBits);
    if (*location_in(blob) == '\0') {
        UMF_TRY(PeerObject::of(fields->route).store(&(*view)->backing));
    }
    continue_run(**view, *fields, protection);
    if ((*view)->pages.size == 0) {
        UMF_TRY(map_view(**view, *fields, location_in(blob), protection));
    }
    void* address = (*view)->range.pointer();
    const Lock lock(state->mutex);
    state->enter(*view->release());
    return address;
}

umf_result_t unmap_host_blob(void* pointer) {
    Owned<HostView> view;
    {
        const Lock lock(state->mutex);
        view.reset(state->views.starting_at(address_of(pointer)));
        if (!view) {
            return fail(kInvalidArgument, "%p starts no mapping of an IPC handle", pointer);
        }
        state->views.remove(*view);
        state->end_run_at(*view);
    }
    if (os::unmap(view->pages.pointer(), view->pages.size) == kOk) {
        return kOk;
    }
    // The pages stay for another try, and need no descriptor for that.
    view->backing = {};
    const Lock lock(state->mutex);
    state->enter(*view.release());
    return kProviderSpecific;
}

} // namespace umf::ipc
