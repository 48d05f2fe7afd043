// The kind of pages that an OS provider maps, and where they lie.
#pragma once

#include "provider/host/host_errors.hpp"
#include "provider/host/shared_backing.hpp"
#include "topology/placement.hpp"

namespace umf {

extern constinit HostErrors os_provider_errors;

// For a umfx_huge_pages_t.
Result<size_t> huge_page_size(unsigned mode);

// Failures of the system are recorded as the OS provider's native errors.
class PageSource : Pinned {
public:
    // Loads hwloc only if there is something to place.
    umf_result_t start(os::Protection protection, unsigned huge_pages,
                       const topology::PlacementSpec& placement);

    // From the shared object if there is one.
    Result<void*> map(size_t size, size_t alignment, SharedBacking* shared);

    // These are for private memory.
    umf_result_t unmap(void* pointer, size_t size);
    umf_result_t purge_lazily(void* pointer, size_t size) const;
    umf_result_t zero(void* pointer, size_t size) const;

    os::Protection protection() const { return protection_; }
    size_t page() const { return page_; }
    size_t best_page() const { return best_page_; }
    bool is_explicit() const { return page_ != os::page_size(); }
    bool is_transparent() const { return best_page_ != page_; }
    bool is_plain() const { return best_page_ == os::page_size() && placement_.is_default(); }

private:
    Result<void*> map_private(size_t size, size_t alignment,
                              FunctionRef<umf_result_t(Range)> prepare);

    os::Protection protection_ = 0;
    size_t page_ = os::page_size();
    size_t best_page_ = os::page_size();
    topology::Placement placement_;
    AddressSpace private_space_;
};

} // namespace umf
