#include "provider/host/heap_backing.hpp"

#include "utils/os/cancellation.hpp"
#include "utils/os/heap_object.hpp"
#include "utils/os/memory_checker.hpp"
#include "utils/os/system.hpp"

#include <cstdlib>

namespace umf {

// The fork handlers run while no other thread is behind the gate, so they need no lock. Signals
// wait meanwhile: a handler in the child would write to the parent's heap.
struct HeapBacking::Registry {
    static void before_fork() {
        const os::KeepLastError kept;
        const os::NoCancellation no_cancellation;
        os::block_signals();
        for (HeapBacking& backing : backings) {
            backing.copy_for_child();
        }
    }

    static void in_parent() {
        const os::NoCancellation no_cancellation;
        const os::KeepLastError kept;
        for (HeapBacking& backing : backings) {
            backing.drop_copy();
        }
        os::unblock_signals();
    }

    static void in_child() {
        const os::NoCancellation no_cancellation;
        const os::KeepLastError kept;
        for (HeapBacking& backing : backings) {
            if (backing.move_to_copy() != kOk) {
                os::write_text(os::Stream::Error, "libumf: no memory to copy the shared heap for "
                                                  "a forked child, which therefore ends\n");
                std::_Exit(255);
            }
        }
        os::unblock_signals();
    }

    static void remove_names() {
        const Lock lock(mutex);
        for (HeapBacking& backing : backings) {
            const Lock backing_lock(backing.mutex_);
            report_cleanup(backing.claim_.withdraw());
            backing.remove_stale_names();
        }
    }

    static constinit inline Mutex mutex;
    static constinit inline List<HeapBacking, &HeapBacking::link_> backings;
    static constinit inline ForkHandler fork_handler{before_fork, in_parent, in_child};
    static constinit inline std::atomic<bool> watches_exit{false};
};

Result<Owned<HeapBacking>> HeapBacking::create(const os::ObjectName& prefix, const char* folder,
                                               os::Protection protection) {
    if (secret_memory_wanted() && prefix.empty() && *folder == '\0') {
        return fail(kNotSupported, "secret memory can't be copied on fork; unset UMF_MEM_FD_FUNC");
    }
    auto made = make<HeapBacking>();
    UMF_TRY(made);
    HeapBacking& backing = **made;
    backing.protection_ = protection;
    // Where an object can't be named later, as under gVisor, its handles carry a route instead.
    if (!prefix.empty() && os::create_nameable_object().code() != kNotSupported) {
        backing.prefix_ = prefix;
        backing.remove_stale_names();
        if (!Registry::watches_exit.exchange(true) && std::atexit(Registry::remove_names) != 0) {
            return fail(kOutOfMemory, "cannot register an exit handler");
        }
    }
    UMF_TRY(backing.start_space(!backing.prefix_.empty(), folder));
    {
        const Lock lock(backing.mutex_);
        UMF_TRY(backing.object());
    }
    on_fork(Registry::fork_handler);
    const Lock lock(Registry::mutex);
    Registry::backings.push_back(backing);
    backing.listed_ = true;
    return made;
}

HeapBacking::~HeapBacking() {
    if (listed_) {
        const Lock lock(Registry::mutex);
        Registry::backings.remove(*this);
    }
}

// An exporter that was killed, or left by _exit or exec, could not remove its own.
void HeapBacking::remove_stale_names() const {
    const os::KeepLastError kept;
    if (!prefix_.empty()) {
        os::remove_stale_names(prefix_.view());
    }
}

Result<os::Handle> HeapBacking::create_object() const {
    auto object = !prefix_.empty() ? os::create_nameable_object() : SharedBacking::create_object();
    UMF_TRY(object);
    UMF_TRY(os::resize_object(*object, object_size_));
    return os::move_aside(std::move(*object));
}

umf_result_t HeapBacking::publish_route() {
    if (prefix_.empty()) {
        return SharedBacking::publish_route();
    }
    const Lock lock(mutex_);
    UMF_TRY(object());
    if (!name_.empty()) {
        return kOk;
    }
    remove_stale_names();
    os::ObjectName name = prefix_;
    name.append("%u", os::process_id());
    UMF_TRY(claim_.attach(object_.get()));
    return publish_name(name);
}

Result<os::Handle> HeapBacking::copy_object() {
    UMF_TRY(object());
    auto copy = create_object();
    UMF_TRY(copy);
    for (const Span& span : spans_) {
        const Range offsets = span.offsets();
        if (reserves_) {
            UMF_TRY(os::reserve_unused_storage(*copy, offsets));
        }
        if (span.generation != generation_) {
            // The copy reads free blocks too, which a checker would report as the client's bug.
            os::allow_access(span.range);
            UMF_TRY(os::copy_to_object(span.range, *copy, offsets.base));
        }
    }
    // In one pass, since the search for the end of some data does not stop at the end of a span.
    UMF_TRY(os::copy_between_objects(object_.get(), *copy, {0, object_size_}));
    return copy;
}

// Short of descriptors or shared storage, the child gets private pages instead.
void HeapBacking::copy_for_child() {
    if (copy_object().store(&copy_) == kOk || (protection_ & UMF_PROTECTION_READ) == 0) {
        return;
    }
    for (Span& span : spans_) {
        auto pages = os::map_private(span.range.size, 0, os::kReadWrite);
        if (!pages) {
            return;
        }
        span.private_copy = os::Mapping(*pages, span.range.size);
        os::allow_access(span.range);
        std::memcpy(*pages, span.range.pointer(), span.range.size);
    }
}

void HeapBacking::drop_copy() {
    copy_ = {};
    for (Span& span : spans_) {
        span.private_copy = {};
    }
}

umf_result_t HeapBacking::move_to_copy() {
    switch_to(std::move(copy_));
    const os::Handle& copy = object_.get();
    for (Span& span : spans_) {
        if (copy) {
            const Range place{span.range.base,
                              span.range.size + space_.filler_size_at(span.range.end())};
            UMF_TRY(os::replace_pages(place, copy, span.offset, protection_));
            span.generation = generation_;
        } else if (span.private_copy.address() != nullptr) {
            UMF_TRY(os::replace_pages(span.range, std::move(span.private_copy), protection_));
        } else {
            return kOutOfMemory;
        }
    }
    return kOk;
}

} // namespace umf
