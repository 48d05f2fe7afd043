#include "core/pool.hpp"
#include "core/storage.hpp"

#include <umf/ext/persistence.h>

using namespace umf;

namespace {

// The pool or tier that has storage, and if an address is given, that address.
Result<Pool*> stored_pool(umf_memory_pool_handle_t handle, const void* pointer = nullptr) {
    Pool* pool = Pool::from(handle);
    Pool* found = nullptr;
    size_t stored = 0;
    for (Pool* part : pool->parts()) {
        if (part->knows_blocks() && part->provider().storage() != nullptr) {
            ++stored;
            found = found == nullptr || (pointer && part->contains(pointer)) ? part : found;
        }
    }
    if (stored == 0) {
        return fail(kNotSupported, "only a built-in pool over a shared file or a DAX device can be "
                                   "found again; a private or scratch file keeps nothing");
    }
    if (stored > 1 && pointer == nullptr) {
        return fail(kNotSupported, "several tiers have offsets; pass the tier's own pool");
    }
    return found;
}

Storage& storage_of(Pool& pool) {
    return *pool.provider().storage();
}

} // namespace

umf_result_t umfxPoolOffsetOf(umf_memory_pool_handle_t pool, const void* ptr, uint64_t* offset) {
    if (pool == nullptr || ptr == nullptr || offset == nullptr) {
        return fail_null();
    }
    auto stored = stored_pool(pool, ptr);
    UMF_TRY(stored);
    UMF_TRY((*stored)->find_block(ptr, false));
    return storage_of(**stored).offset_at(address_of(ptr)).store(offset);
}

umf_result_t umfxPoolAddressOf(umf_memory_pool_handle_t pool, uint64_t offset, void** ptr) {
    if (pool == nullptr || ptr == nullptr) {
        return fail_null();
    }
    auto stored = stored_pool(pool);
    UMF_TRY(stored);
    const auto address = storage_of(**stored).address_at({offset, 1});
    if (!address || !(*stored)->find_block(pointer_to(*address), false)) {
        return fail(kInvalidArgument, "offset %zu is in no live block of this pool; claim it first",
                    offset);
    }
    *ptr = pointer_to(*address);
    return kOk;
}

umf_result_t umfxPoolClaim(umf_memory_pool_handle_t pool, uint64_t offset, size_t size,
                           void** ptr) {
    constexpr uint64_t kLargestFile = uint64_t{1} << 56;
    if (pool == nullptr || ptr == nullptr) {
        return fail_null();
    }
    auto stored = stored_pool(pool);
    UMF_TRY(stored);
    if (size == 0 || size > kLargestFile || offset > kLargestFile) {
        return fail(kInvalidArgument, "no block has %zu bytes at offset %zu", size, offset);
    }
    return (*stored)->claim({offset, size}).store(ptr);
}

umf_result_t umfxPoolReleaseUnclaimed(umf_memory_pool_handle_t pool) {
    if (pool == nullptr) {
        return fail_null();
    }
    auto stored = stored_pool(pool);
    UMF_TRY(stored);
    UMF_TRY((*stored)->provider().check_not_parents());
    Storage& storage = storage_of(**stored);
    UMF_TRY(storage.release_old());
    umf_result_t result = (*stored)->release_unclaimed();
    for_each_pool([&](Pool& other) {
        if (&other != *stored && other.provider().storage() == &storage) {
            keep_first_failure(result, other.release_unclaimed());
        }
    });
    return result;
}

umf_result_t umfxPoolPersist(umf_memory_pool_handle_t pool, const void* ptr, size_t size) {
    if (pool == nullptr || ptr == nullptr) {
        return fail_null();
    }
    auto stored = stored_pool(pool, ptr);
    UMF_TRY(stored);
    const Range range{address_of(ptr), size};
    if (size != 0 && !(*stored)->regions().bounds_at(range.base).covers(range)) {
        return fail(kInvalidArgument, "the %zu bytes at %p are in no block of this pool", size,
                    ptr);
    }
    return size != 0 ? storage_of(**stored).persist(range) : kOk;
}
