#include "ipc/channel/stream.hpp"

#include "utils/mutex.hpp"

namespace umf::ipc::channel {
namespace {

constinit Mutex mutex;
constinit List<StreamAccess, &StreamAccess::link> retired UMF_GUARDED_BY(mutex);
constinit std::atomic<bool> any_retired{false};
constinit ForkHandler fork_handler{.in_child = []() UMF_UNCHECKED_LOCKS { retired = {}; }};

} // namespace

LaneMemory::~LaneMemory() {
    if (access_) {
        on_fork(fork_handler);
        access_->retired_memory = std::move(mapping);
        const Lock lock(mutex);
        retired.push_back(*access_.release());
        any_retired = true;
    }
}

void LaneMemory::end_retired() {
    while (any_retired.load(std::memory_order_relaxed)) {
        Owned<StreamAccess> access;
        const Lock lock(mutex);
        access.reset(retired.pop_front());
        any_retired = !retired.empty();
    }
}

} // namespace umf::ipc::channel
