#include "core/shared_memory_owner.hpp"

#include "utils/mutex.hpp"

namespace umf {

struct SharedMemoryOwner::Registry {
    static constinit inline Mutex mutex;
    static constinit inline List<SharedMemoryOwner, &SharedMemoryOwner::link_> owners;
};

void SharedMemoryOwner::enlist() {
    const Lock lock(Registry::mutex);
    Registry::owners.push_back(*this);
    enlisted_ = true;
}

void SharedMemoryOwner::delist() {
    if (enlisted_) {
        const Lock lock(Registry::mutex);
        Registry::owners.remove(*this);
        enlisted_ = false;
    }
}

bool SharedMemoryOwner::parent_owns(uintptr_t address) {
    const Lock lock(Registry::mutex);
    for (SharedMemoryOwner& owner : Registry::owners) {
        if (owner.inherited() && owner.owns(address)) {
            return true;
        }
    }
    return false;
}

umf_result_t SharedMemoryOwner::check_not_inherited() const {
    return inherited() ? fail(kNotSupported, "this shared memory belongs to the parent process; "
                                             "create a new provider after fork")
                       : kOk;
}

} // namespace umf
