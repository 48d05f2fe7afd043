#include "utils/mutex.hpp"
#include "utils/os/handle.hpp"

namespace umf::os {
namespace {

constinit Immortal<Handle> no_handle;
constinit std::atomic<uint64_t> change_count{0};

} // namespace

// Every owner, by number. The system's marks can't tell two of our own openings of one object
// apart, so an owner that gets a number tells the previous one that it has lost it.
// The log has such a handle, so nothing here allocates or logs under the lock.
struct WatchedHandle::Registry {
    using Bucket = List<WatchedHandle, &WatchedHandle::link_>;
    static constexpr size_t kBuckets = 509;

    static Bucket& bucket_of(const Handle& handle) UMF_REQUIRES(mutex) {
        return buckets[static_cast<uint64_t>(handle.native()) % kBuckets];
    }

    static void close_uninherited() UMF_UNCHECKED_LOCKS {
        for (Bucket& bucket : buckets) {
            for (WatchedHandle& owner : bucket) {
                if (owner.closes_in_child_) {
                    report_cleanup(owner.close());
                }
            }
        }
    }

    static constinit inline Mutex mutex;
    static constinit inline Bucket buckets[kBuckets] UMF_GUARDED_BY(mutex);
    static constinit inline ForkHandler fork_handler{.in_child = close_uninherited};
};

void WatchedHandle::reset(Handle handle) {
    report_cleanup(close());
    if (!handle) {
        return;
    }
    if (closes_in_child_) {
        on_fork(Registry::fork_handler);
    }
    mark_ = mark(handle);
    const Lock lock(Registry::mutex);
    Registry::Bucket& bucket = Registry::bucket_of(handle);
    for (WatchedHandle& previous : bucket) {
        if (previous.handle_.native() == handle.native()) {
            previous.lost_ = true;
        }
    }
    handle_ = std::move(handle);
    lost_ = false;
    ++change_count;
    bucket.push_back(*this);
}

umf_result_t WatchedHandle::close() {
    if (!assigned()) {
        return kOk;
    }
    const NoFork no_fork;
    const bool ours = !lost();
    Handle::Native number = Handle::kNone;
    {
        const Lock lock(Registry::mutex);
        Registry::bucket_of(handle_).remove(*this);
        number = handle_.release();
    }
    return ours ? Handle(number).close() : kOk;
}

void WatchedHandle::take_from(WatchedHandle& other) {
    if (other.assigned()) {
        const Lock lock(Registry::mutex);
        Registry::Bucket& bucket = Registry::bucket_of(other.handle_);
        bucket.remove(other);
        handle_ = std::move(other.handle_);
        mark_ = other.mark_;
        lost_ = other.lost_.load();
        bucket.push_back(*this);
    }
}

WatchedHandle& WatchedHandle::operator=(WatchedHandle&& other) noexcept {
    if (&other != this) {
        report_cleanup(close());
        take_from(other);
    }
    return *this;
}

const Handle& WatchedHandle::get() const {
    if (assigned() && !lost_ && !still_marked()) {
        lost_ = true;
        ++change_count;
    }
    return lost_ ? *no_handle : handle_;
}

uint64_t WatchedHandle::changes() {
    return change_count.load(std::memory_order_relaxed);
}

umf_result_t WatchedHandle::check() const {
    return lost() ? fail(kOutOfResources,
                         "the program has closed descriptor %d, which was this library's; leave it "
                         "open, or make a new provider and pool",
                         static_cast<int>(handle_.native()))
                  : kOk;
}

} // namespace umf::os
