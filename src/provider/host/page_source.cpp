#include "provider/host/page_source.hpp"

#include "utils/os/huge_pages.hpp"
#include "utils/os/numa.hpp"
#include "utils/os/system.hpp"

#include <umf/ext/huge_pages.h>
#include <umf/providers/provider_os_memory.h>

#include <numeric>

namespace umf {
namespace {

// Too large a size stays too large, for the system to refuse.
size_t whole_pages(size_t size, size_t page) {
    return rounding_overflows(size, page) ? SIZE_MAX : round_up(size, page);
}

// One that overflows becomes one that no mapping can have.
size_t common_alignment(size_t alignment, size_t page) {
    const size_t factor = std::max<size_t>(alignment / std::gcd(alignment, page), 1);
    return std::min(factor, SIZE_MAX / page) * page;
}

} // namespace

constinit HostErrors os_provider_errors({.success = UMF_OS_RESULT_SUCCESS,
                                         .alloc = UMF_OS_RESULT_ERROR_ALLOC_FAILED,
                                         .bind = UMF_OS_RESULT_ERROR_BIND_FAILED,
                                         .free = UMF_OS_RESULT_ERROR_FREE_FAILED,
                                         .purge_lazy = UMF_OS_RESULT_ERROR_PURGE_LAZY_FAILED,
                                         .purge_force = UMF_OS_RESULT_ERROR_PURGE_FORCE_FAILED,
                                         .topology = UMF_OS_RESULT_ERROR_TOPO_DISCOVERY_FAILED});

Result<size_t> huge_page_size(unsigned mode) {
    switch (mode) {
    case UMFX_HUGE_PAGES_DEFAULT:
        return os::page_size();
    case UMFX_HUGE_PAGES_TRANSPARENT:
        return os::transparent_huge_page_size();
    case UMFX_HUGE_PAGES_EXPLICIT:
        return os::explicit_huge_page_size();
    default:
        return fail(kInvalidArgument, "unknown huge page mode %u", mode);
    }
}

umf_result_t PageSource::start(os::Protection protection, unsigned huge_pages,
                               const topology::PlacementSpec& placement) {
    protection_ = protection;
    UMF_TRY(huge_page_size(huge_pages).store(&best_page_));
    if (huge_pages == UMFX_HUGE_PAGES_EXPLICIT) {
        page_ = best_page_;
    }
    private_space_.start(0, !is_explicit());
    UMF_TRY(placement_.start(placement, page_));
    if (os::kPlacesWholeMappings && placement_.spreads()) {
        return fail(kNotSupported, "this system can't spread an allocation over NUMA nodes; make "
                                   "a provider for each node");
    }
    return placement_.is_default()
               ? kOk
               : os_provider_errors.note(topology::nodes().code(), HostError::Topology);
}

Result<void*> PageSource::map_private(size_t size, size_t alignment,
                                      FunctionRef<umf_result_t(Range)> prepare) {
    size = whole_pages(size, page_);
    const auto map_part = [&](Range part, size_t part_alignment, void* hint) {
        return is_explicit() ? os::map_private_huge(part.size, part_alignment, protection_)
                             : os::map_private(part.size, part_alignment, protection_,
                                               placement_.first_node(), hint);
    };
    auto address = private_space_.map_private(size, alignment, map_part);
    if (!address) {
        return kProviderSpecific;
    }
    if (const Range pages{address_of(*address), size}; prepare(pages) != kOk) {
        const os::KeepLastError kept;
        report_cleanup(private_space_.unmap_private(pages));
        return kProviderSpecific;
    }
    return address;
}

Result<void*> PageSource::map(size_t size, size_t alignment, SharedBacking* shared) {
    const bool transparent = is_transparent() && size >= best_page_;
    if (transparent || is_explicit()) {
        alignment = common_alignment(alignment, best_page_);
    }
    HostError error = HostError::Alloc;
    const auto prepare = [&](Range pages) {
        if (transparent) {
            UMF_TRY(os::request_transparent_huge_pages(pages));
        }
        if (placement_.place(pages, &topology::bind) != kOk) {
            error = HostError::Bind;
            return kProviderSpecific;
        }
        return is_explicit() ? os::populate(pages, protection_) : kOk;
    };
    auto address = shared != nullptr
                       ? shared->map(size, alignment, placement_.first_node(), prepare)
                       : map_private(size, alignment, prepare);
    if (address.code() == kProviderSpecific && error == HostError::Alloc && is_explicit()) {
        fail(kProviderSpecific,
             "too few explicit huge pages of %zu KiB are free for %zu bytes; set more aside "
             "(vm.nr_hugepages, for each NUMA node used), or use transparent ones: %s",
             page_ / kKiB, size, last_error_text());
    }
    UMF_TRY(os_provider_errors.note(address.code(), error));
    return address;
}

umf_result_t PageSource::unmap(void* pointer, size_t size) {
    return private_space_.unmap_private({address_of(pointer), whole_pages(size, page_)});
}

// Some sandboxes know no lazy way.
umf_result_t PageSource::purge_lazily(void* pointer, size_t size) const {
    const umf_result_t result = os::purge_lazily(pointer, size);
    return result == kOk || is_explicit() ? result : os::purge_now(pointer, size);
}

// A huge page that was dropped might not be there to take again.
umf_result_t PageSource::zero(void* pointer, size_t size) const {
    return is_explicit() ? os::zero_pages(pointer, size) : os::purge_now(pointer, size);
}

} // namespace umf
