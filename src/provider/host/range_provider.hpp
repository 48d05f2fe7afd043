// What the fixed, file and devdax providers share: blocks of exact size, cut from memory that
// stays mapped and that the bookkeeping never touches. Each adds how its bytes are obtained.
#pragma once

#include "core/builtin_provider.hpp"
#include "core/storage.hpp"
#include "heap/range_allocator.hpp"
#include "ipc/host_blob.hpp"
#include "provider/host/host_errors.hpp"
#include "utils/mutex.hpp"
#include "utils/os/file.hpp"

namespace umf {

class RangeProvider : public BuiltinProvider {
public:
    Result<void*> alloc(size_t size, size_t alignment) final;
    umf_result_t free(void* pointer, size_t size) final;
    umf_result_t keep(Range range) final;
    umf_result_t check_adoptable(Range range, bool transferred) final;
    umf_result_t last_native_error(const char** message, int32_t* code) final;
    Result<size_t> min_page_size(const void* /*pointer*/) final { return page_; }
    umf_result_t purge_force(void* pointer, size_t size) final;
    umf_result_t split(void* pointer, size_t total, size_t first) final;
    umf_result_t merge(void* lower, void* upper, size_t total) final;
    bool starts_allocation(const void* pointer) final;

protected:
    // The tag of a piece that is no block, and yet not to be handed out: its bytes must stay as
    // they are, or its storage is being changed.
    static constexpr uint8_t kKept = 1;
    // The same, for bytes that were there before and may yet be claimed.
    static constexpr uint8_t kOld = 2;

    RangeProvider(HostErrors& errors, size_t page) : errors_(errors), page_(page) {}

    umf_result_t add_memory(Range range);

    // These two may step out of the lock. `alignment` is a power of two, at least a page, and NULL
    // means that there is no room.
    virtual Result<heap::Piece*> take(size_t size, size_t alignment) UMF_REQUIRES(mutex_);
    virtual void give_back(heap::Piece& piece) UMF_REQUIRES(mutex_) { ranges_.give_back(piece); }

    // The block's pages that lie wholly in the free range: a split may have put two on one.
    Range freed_pages(Range block, Range free) const;

    // Whether a purge may reach into the piece as far as `end`. Called with the lock held.
    virtual bool may_purge(const heap::Piece& piece, uintptr_t /*end*/) const {
        return piece.free || piece.tag == 0;
    }

    // Called without the lock, for a range of ours that starts on one of the system's pages.
    virtual umf_result_t zero(Range range);

    // A size of 0 matches any.
    Result<heap::Piece*> find_block(const void* pointer, size_t size) const UMF_REQUIRES(mutex_);

    HostErrors& errors_;
    const size_t page_;
    Mutex mutex_;
    heap::RangeAllocator ranges_ UMF_GUARDED_BY(mutex_);

private:
    bool covers(Range range);
};

// One whose memory is a mapping of something with a path, by which consumers open it.
class PathProvider : public RangeProvider, Storage {
public:
    // One character longer than a path may be, so that creation sees that it was too long.
    using GivenPath = Text<os::kLongestPath + 1>;

    struct Access {
        os::Protection protection = os::kReadWrite;
        bool shared = true;
        bool synchronous = false;
    };

    // The page of persistent memory.
    static constexpr size_t kDaxPage = 2 * kMiB;

    MemoryTraits traits() const final;
    Storage* storage() final { return access_.shared ? this : nullptr; }
    Result<size_t> ipc_blob_size() final;
    umf_result_t get_ipc_blob(const void* pointer, size_t size, void* blob) final;
    umf_result_t put_ipc_blob(void* blob) final;
    Result<void*> open_ipc_blob(void* blob) final;
    umf_result_t close_ipc_mapping(void* pointer, size_t size) final;

protected:
    PathProvider(HostErrors& errors, ipc::BlobKind blob_kind, size_t page, Access access)
        : RangeProvider(errors, page), access_(access), blob_kind_(blob_kind) {}

    umf_result_t locate(const GivenPath& path, const os::Handle& object);
    Result<os::Mapping> map(const os::Handle& object, Range offsets, size_t alignment) const;

    // Where in the object an address of ours lies.
    virtual uint64_t offset_of(uintptr_t address) const UMF_REQUIRES(mutex_) = 0;

    virtual std::optional<uintptr_t> address_of_offsets(Range offsets) UMF_REQUIRES(mutex_) = 0;

    // These may step out of the lock. The first maps offsets, and the second makes sure of their
    // pages once they are taken.
    virtual umf_result_t prepare_claim(Range offsets) UMF_REQUIRES(mutex_) = 0;
    virtual umf_result_t secure_claim(Range addresses) UMF_REQUIRES(mutex_) = 0;
    virtual umf_result_t release_old_bytes() UMF_REQUIRES(mutex_) = 0;
    virtual bool free_bytes_are_old() const UMF_REQUIRES(mutex_) { return false; }

    // What durability needs besides the processor's caches.
    virtual umf_result_t write_back(Range /*addresses*/) { return kOk; }

    const Access access_;
    os::FilePath path_;

private:
    umf_result_t check_shared() const;

    // path_provider_claims.cpp
    Result<uint64_t> offset_at(uintptr_t address) final;
    std::optional<uintptr_t> address_at(Range offsets) final;
    Result<Range> find_claimable(Range offsets, uint64_t from, size_t unit) final;
    Result<bool> claim(Range addresses) final;
    umf_result_t release_old() final;
    umf_result_t persist(Range addresses) final;
    Result<heap::Piece*> take_exactly(heap::Piece& piece, Range part) UMF_REQUIRES(mutex_);

    // Taken before the other lock, and never for an allocation.
    Mutex claim_mutex_;

    const ipc::BlobKind blob_kind_;
    os::ObjectId object_;
};

} // namespace umf
