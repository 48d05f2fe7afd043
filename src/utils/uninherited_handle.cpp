#include "utils/mutex.hpp"
#include "utils/os/handle.hpp"

namespace umf::os {

struct UninheritedHandle::Registry {
    static void close_all() {
        while (UninheritedHandle* owner = open.pop_front()) {
            owner->handle_ = {};
        }
    }

    static constinit inline Mutex mutex;
    static constinit inline List<UninheritedHandle, &UninheritedHandle::link_> open;
    static constinit inline ForkHandler fork_handler{.in_child = close_all};
};

void UninheritedHandle::reset(Handle handle) {
    if (!handle && !get()) {
        return;
    }
    on_fork(Registry::fork_handler);
    const Lock lock(Registry::mutex);
    if (get()) {
        Registry::open.remove(*this);
    }
    handle_ = WatchedHandle(std::move(handle));
    if (get()) {
        Registry::open.push_back(*this);
    }
}

} // namespace umf::os
