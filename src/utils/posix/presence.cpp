#include "utils/os/presence.hpp"

#include "utils/fork.hpp"
#include "utils/posix/descriptor.hpp"

#include <fcntl.h>

namespace umf::os {

Result<uint32_t> Presence::claim(const Handle& object, uint64_t /*object_key*/, Range places) {
    const NoFork no_fork;
    auto opening = reopen(object);
    UMF_TRY(opening);
    for (uint64_t place = places.base; places.contains(place); ++place) {
        auto locked = try_lock_byte(*opening, place);
        UMF_TRY(locked);
        if (*locked) {
            place_.reset(std::move(*opening));
            return static_cast<uint32_t>(place);
        }
    }
    return fail(kOutOfResources, "all %zu places on a shared object are taken", places.size);
}

void Presence::leave() {
    place_.reset({});
}

bool Presence::occupied(const Handle& object, uint64_t /*object_key*/, uint32_t place) {
    struct flock lock {};
    lock.l_type = F_WRLCK;
    lock.l_start = place;
    lock.l_len = 1;
    return fcntl(descriptor(object), F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

} // namespace umf::os
