// Views of sections and files. Windows unmaps a view only as a whole, so a part that is given up
// becomes inaccessible, and the view goes with its last part.
#include "utils/address_tree.hpp"
#include "utils/mutex.hpp"
#include "utils/os/system.hpp"
#include "utils/windows/pages.hpp"
#include "utils/windows/section.hpp"

#include <numeric>

namespace umf::os {
namespace {

struct Part : TreeNode, metadata::Object {
    void* view = nullptr;
};

constinit Mutex parts_mutex;
constinit AddressTree<Part> parts;

struct UnmapView {
    void operator()(void* view) const {
        const KeepLastError kept;
        report_cleanup(UnmapViewOfFile(view) ? kOk : fail_win32(kUnknown, "unmap a view"));
    }
};
using OwnedView = std::unique_ptr<void, UnmapView>;

Result<OwnedView> map_view(const Handle& section, DWORD access, uint64_t offset, const View& view) {
    const auto map_at = [&](void* place) {
        return OwnedView(MapViewOfFileExNuma(win32(section), access, high_half(offset),
                                             low_half(offset), view.size, place,
                                             node_number(view.node)));
    };
    const size_t granule = view_granularity();
    if (view.alignment <= page_size() || granule % view.alignment == 0) {
        OwnedView mapped = map_at(nullptr);
        return mapped ? Result(std::move(mapped)) : fail_to_map(view.size);
    }
    const size_t granules = view.alignment / std::gcd(view.alignment, granule);
    const size_t alignment = granules > SIZE_MAX / granule ? SIZE_MAX : granules * granule;
    // A view can't be laid over a reservation, so another thread may take the place in between.
    constexpr int kAttempts = 64;
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
        auto place = reserve_aligned(view.size, alignment);
        UMF_TRY(place);
        release_reservation(place->start);
        if (OwnedView mapped = map_at(place->aligned)) {
            return mapped;
        }
        if (GetLastError() != ERROR_INVALID_ADDRESS) {
            break;
        }
    }
    return fail_to_map(view.size);
}

DWORD execute_access(const View& view) {
    return (view.protection & UMF_PROTECTION_EXEC) != 0 ? FILE_MAP_EXECUTE : 0;
}

// Pages are committed for all views at once, so always as writable.
Result<OwnedView> map_section(const Handle& section, const View& view) {
    auto mapped =
        map_view(section, FILE_MAP_WRITE | execute_access(view), kLabelRoom + view.offset, view);
    UMF_TRY(mapped);
    if (!VirtualAlloc(mapped->get(), view.size, MEM_COMMIT, PAGE_READWRITE)) {
        return fail_to_map(view.size);
    }
    return mapped;
}

Result<OwnedView> map_file(const Handle& file, const View& view) {
    const bool writes = (view.protection & UMF_PROTECTION_WRITE) != 0;
    const Protection kept_private = view.copy_on_write ? Protection{UMF_PROTECTION_WRITE} : 0;
    const DWORD most = page_protection((view.protection | UMF_PROTECTION_READ) & ~kept_private);
    // Asking every opening for the right to execute would shut out files that deny it.
    Handle runnable;
    if (execute_access(view) != 0) {
        const DWORD access =
            GENERIC_READ | GENERIC_EXECUTE | (most == PAGE_EXECUTE_READWRITE ? GENERIC_WRITE : 0);
        UMF_TRY(adopt(ReOpenFile(win32(file), access, kShareEverything, 0), kInvalidArgument,
                      "open a file for execution")
                    .store(&runnable));
    }
    // The view keeps the section alive.
    auto section =
        adopt(CreateFileMappingW(win32(runnable ? runnable : file), nullptr, most, 0, 0, nullptr),
              kOutOfMemory, "map a file");
    UMF_TRY(section);
    const DWORD write_access = view.copy_on_write ? FILE_MAP_COPY : FILE_MAP_WRITE;
    return map_view(*section, (writes ? write_access : FILE_MAP_READ) | execute_access(view),
                    view.offset, view);
}

bool has_other_parts(const Part& part) {
    const auto shares_view = [&](const Part* other) { return other && other->view == part.view; };
    return shares_view(parts.previous(part)) || shares_view(parts.next(part));
}

// `pages` lie within the part.
umf_result_t cut_out(Part& part, Range pages) {
    const Range below{part.range.base, pages.base - part.range.base};
    const Range above{pages.end(), part.range.end() - pages.end()};
    Owned<Part> upper;
    if (below.size != 0 && above.size != 0) {
        UMF_TRY(make<Part>().store(&upper));
    }
    DWORD previous = 0;
    if (pages == part.range && !has_other_parts(part)
            ? !UnmapViewOfFile(part.view)
            : !VirtualProtect(pages.pointer(), pages.size, PAGE_NOACCESS, &previous)) {
        return fail_os(kInvalidArgument, "cannot unmap %zu bytes at %p", pages.size,
                       pages.pointer());
    }
    part.range = below.size != 0 ? below : above;
    if (upper) {
        upper->range = above;
        upper->view = part.view;
        parts.insert_after(&part, *upper.release());
    } else if (part.range.size == 0) {
        parts.remove(part);
        delete &part;
    }
    return kOk;
}

} // namespace

Result<void*> map_object(const Handle& object, const View& view) {
    if (view.synchronous || view.size == 0) {
        SetLastError(view.synchronous ? ERROR_NOT_SUPPORTED : ERROR_INVALID_PARAMETER);
        return fail_to_map(view.size);
    }
    auto part = make<Part>();
    UMF_TRY(part);
    const bool of_file = is_file(object.native());
    auto mapped = of_file ? map_file(object, view) : map_section(object, view);
    UMF_TRY(mapped);
    const DWORD wanted = page_protection(view.protection);
    const bool as_wanted = of_file ? wanted != PAGE_NOACCESS : wanted == PAGE_READWRITE;
    if (DWORD previous = 0;
        !as_wanted && !VirtualProtect(mapped->get(), view.size, wanted, &previous)) {
        return fail_to_map(view.size);
    }
    (*part)->view = mapped->get();
    (*part)->range = {address_of(mapped->get()), round_up(view.size, page_size())};
    const Lock lock(parts_mutex);
    parts.insert(*part->release());
    return mapped->release();
}

umf_result_t unmap_view_pages(Range pages) {
    const Lock lock(parts_mutex);
    while (Part* part = parts.overlapping(pages)) {
        UMF_TRY(cut_out(*part, overlap(pages, part->range)));
    }
    return kOk;
}

} // namespace umf::os
