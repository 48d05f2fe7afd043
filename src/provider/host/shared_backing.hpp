// The one shared object behind an OS provider, and which part of it each allocation maps.
#pragma once

#include "core/shared_memory_owner.hpp"
#include "heap/range_allocator.hpp"
#include "ipc/host_blob.hpp"
#include "utils/function_ref.hpp"
#include "utils/mutex.hpp"
#include "utils/os/shared_object.hpp"

namespace umf {

// Sizes are rounded up to pages. A failure of the system is MEMORY_PROVIDER_SPECIFIC, with the
// cause in os::last_error().
class SharedBacking : public metadata::Object, protected SharedMemoryOwner {
public:
    // Anonymous if the name is empty; only then may it be of explicit huge pages of a given size.
    static Result<Owned<SharedBacking>> create(const os::ObjectName& name,
                                               os::Protection protection, size_t huge_page = 0);
    virtual ~SharedBacking();

    // Removes the name. Mappings stay, here and in consumers.
    umf_result_t finalize() { return claim_.withdraw(); }

    // `prepare` sees the new pages before any of them exists, and may refuse them.
    Result<void*> map(size_t size, size_t alignment, os::PreferredNode node,
                      FunctionRef<umf_result_t(Range)> prepare);

    bool is_secret() const { return kind_ == Kind::Secret; }

    // Any whole pages, like munmap.
    umf_result_t unmap(void* pointer, size_t size);
    umf_result_t zero(void* pointer, size_t size);

    umf_result_t split(void* pointer, size_t first);
    umf_result_t merge(void* lower, void* upper);
    umf_result_t write_blob(const void* pointer, size_t size, void* blob);
    umf_result_t check_own_blob(const void* blob);

    using SharedMemoryOwner::check_not_inherited;

protected:
    enum class Kind { Anonymous, Secret, Named, Huge };

    // Addresses that map consecutive offsets.
    struct Span : TreeNode, metadata::Object {
        heap::Piece* offsets = nullptr;
        // Unless it is the backing's, the pages are those of an earlier object, or private.
        uint32_t generation = 0;
        // Only during a fork.
        os::Mapping private_copy;
    };

    static bool secret_memory_wanted();
    umf_result_t start_offsets();

    // Runs under the lock before each use of the object, which it may replace.
    virtual umf_result_t check_object() { return kOk; }
    virtual umf_result_t publish_route();

private:
    umf_result_t check_current(const Span& span) const;
    umf_result_t start(const os::ObjectName& name);
    bool owns(uintptr_t address) override;
    Result<heap::Piece*> take_offsets(size_t size, size_t alignment, uint32_t& generation);
    umf_result_t take_storage(void* address, Range offsets);
    void abandon_unused(heap::Piece& offsets, bool was_mapped);
    umf_result_t give_back(heap::Piece& offsets);
    umf_result_t zero_offsets(Range offsets, bool keep_storage);
    umf_result_t divide_at(uintptr_t address);

protected:
    Mutex mutex_;
    Kind kind_ = Kind::Anonymous;
    os::Protection protection_ = 0;
    size_t page_ = os::page_size();
    os::ObjectName name_;
    os::Handle object_;
    os::NameClaim claim_;
    ipc::Offer offer_;
    ipc::Route route_;
    uint64_t object_size_ = 0;
    uint32_t generation_ = 0;
    heap::RangeAllocator offsets_;
    AddressTree<Span> spans_;
};

} // namespace umf
