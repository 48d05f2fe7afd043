// A claim is a lock on one byte, which belongs to an opening of the object. A mapping made from
// that opening keeps it in being after its descriptor is closed.
#include "utils/os/presence.hpp"

#include "utils/os/shared_object.hpp"
#include "utils/posix/descriptor.hpp"

#include <fcntl.h>
#include <sys/mman.h>

namespace umf::os {

Result<Handle> create_growing_object(const char* label, uint64_t /*largest*/) {
    auto object = create_anonymous_object(label);
    UMF_TRY(object);
    if (fcntl(descriptor(*object), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) != 0) {
        return fail_errno(kUnknown, "seal shared memory");
    }
    return object;
}

umf_result_t grow_object(const Handle& object, uint64_t least_size) {
    auto size = object_size(object);
    UMF_TRY(size);
    const umf_result_t result = *size >= least_size ? kOk : resize_object(object, least_size);
    // The seal refuses if another process has just made it larger still.
    return result != kOk && errno == EPERM && object_size(object).value_or(0) >= least_size
               ? kOk
               : result;
}

Result<bool> Presence::try_claim(const Handle& object, uint64_t /*object_key*/, uint32_t number,
                                 Handle* token) {
    leave();
    const NoFork no_fork;
    auto opening = reopen(object);
    UMF_TRY(opening);
    auto locked = try_lock_byte(*opening, number);
    if (!locked || !*locked) {
        return locked;
    }
    auto page = Mapping::of(*opening, {.size = page_size(), .protection = 0});
    UMF_TRY(page);
    if (madvise(page->address(), page_size(), MADV_DONTFORK) != 0) {
        return fail_errno(kUnknown, "keep a lock from forked children");
    }
    page_ = std::move(*page);
    shared_ = false;
    process_ = {};
    if (token != nullptr) {
        *token = std::move(*opening);
    }
    return true;
}

void Presence::leave() {
    Mapping page = std::move(page_);
    if (process_.inherited() && !shared_) {
        page.release();
    }
}

umf_result_t Presence::share_with_children() {
    if (!shared_ && madvise(page_.address(), page_size(), MADV_DOFORK) != 0) {
        return fail_errno(kUnknown, "share a lock with a forked child");
    }
    shared_ = true;
    return kOk;
}

bool Presence::claimed(const Handle& object, uint64_t /*object_key*/, uint32_t number) {
    struct flock lock {};
    lock.l_type = F_WRLCK;
    lock.l_start = number;
    lock.l_len = 1;
    return fcntl(descriptor(object), F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

} // namespace umf::os
