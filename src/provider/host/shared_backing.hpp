// The one shared object behind an OS provider, and which part of it each allocation maps. Offsets
// that no allocation has read as zeros.
#pragma once

#include "ipc/host_blob.hpp"
#include "provider/host/address_space.hpp"
#include "utils/os/shared_object.hpp"

namespace umf {

// Sizes are rounded up to pages. A failure of the system is MEMORY_PROVIDER_SPECIFIC, with the
// cause in os::last_error().
class SharedBacking : public metadata::Object, Pinned {
public:
    // Anonymous if the name is empty. Only then may it be a scratch file in a folder, or of
    // explicit huge pages of a given size.
    static Result<Owned<SharedBacking>> create(const os::ObjectName& name, const char* folder,
                                               os::Protection protection, size_t huge_page = 0);
    virtual ~SharedBacking();

    // Removes the name. Mappings stay, here and in consumers.
    umf_result_t finalize();

    // `prepare` sees the new pages before any of them exists, and may refuse them.
    Result<void*> map(size_t size, size_t alignment, os::PreferredNode node,
                      FunctionRef<umf_result_t(Range)> prepare);

    bool owns(uintptr_t address);
    bool purges_storage() const { return kind_ == Kind::Plain && !reserves_; }
    bool is_scratch() const { return !folder_.empty(); }
    bool is_secret() const { return kind_ == Kind::Secret; }

    // Any whole pages, like munmap. What it keeps stays in the object, for other processes.
    umf_result_t unmap(void* pointer, size_t size, bool keep_contents = false);
    umf_result_t zero(void* pointer, size_t size);

    umf_result_t split(void* pointer, size_t first);
    umf_result_t merge(void* lower, void* upper);
    bool starts_allocation(const void* pointer);
    umf_result_t write_blob(const void* pointer, size_t size, void* blob);
    umf_result_t check_own_blob(const void* blob);

protected:
    enum class Kind { Plain, Secret, Huge };

    // Addresses that map consecutive offsets.
    struct Span : TreeNode, metadata::Object {
        Range offsets() const { return {offset, range.size}; }

        uint64_t offset = 0;
        // Unless it is the backing's, the pages are those of an earlier object, or private.
        uint32_t generation = 0;
        // Only during a fork.
        os::Mapping private_copy;
    };

    static bool secret_memory_wanted();
    umf_result_t start_space(bool named, const char* folder);

    // Good for the present call. If the program has closed the descriptor, it is made anew.
    Result<const os::Handle*> object() UMF_REQUIRES(mutex_);
    // As long as the present one.
    virtual Result<os::Handle> create_object() const;
    // No span is in the new object yet. It has the same layout, and no name or route.
    void switch_to(os::Handle object) UMF_REQUIRES(mutex_);
    umf_result_t publish_name(const os::ObjectName& name) UMF_REQUIRES(mutex_);
    virtual umf_result_t publish_route();

private:
    umf_result_t start(const os::ObjectName& name, const char* folder);
    umf_result_t recover_object() UMF_REQUIRES(mutex_);
    umf_result_t grow(const os::Handle& object, uint64_t size);
    umf_result_t take_storage(const os::Handle& object, void* address, Range offsets) const;
    umf_result_t zero_offsets(const os::Handle& object, Range offsets, bool keep_storage) const;
    umf_result_t divide_at(uintptr_t address) UMF_REQUIRES(mutex_);

protected:
    Kind kind_ = Kind::Plain;
    // Whether storage can run out, which would be a signal at the first use of a page.
    bool reserves_ = false;
    // Terminated, unless it is empty.
    Vector<char> folder_;
    os::Protection protection_ = 0;
    size_t page_ = os::page_size();
    AddressSpace space_;
    std::atomic<uint64_t> object_size_{0};

    Mutex mutex_;
    // One thread at a time resizes the object, or a smaller size could follow a larger.
    Busy growing_ UMF_GUARDED_BY(mutex_);
    Condition grown_;
    os::ObjectName name_ UMF_GUARDED_BY(mutex_);
    os::WatchedHandle object_ UMF_GUARDED_BY(mutex_);
    os::NameClaim claim_ UMF_GUARDED_BY(mutex_);
    ipc::Offer offer_ UMF_GUARDED_BY(mutex_);
    ipc::Route route_ UMF_GUARDED_BY(mutex_);
    // Of objects whose descriptors were closed; their blobs can still be put.
    Vector<uint64_t> former_secrets_ UMF_GUARDED_BY(mutex_);
    uint32_t generation_ UMF_GUARDED_BY(mutex_) = 0;
    AddressTree<Span> spans_ UMF_GUARDED_BY(mutex_);
};

} // namespace umf
