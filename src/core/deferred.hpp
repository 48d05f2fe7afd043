// Deferred release: the one way in which memory is given up later than its owner asked.
#pragma once

#include "utils/list.hpp"
#include "utils/metadata.hpp"
#include "utils/mutex.hpp"
#include "utils/vector.hpp"

#include <atomic>
#include <string_view>

namespace umf {

enum class FenceStatus { Pending, Complete, Failed };

// Something that memory must outlive. Destroying it releases what it holds.
class Fence : public metadata::Object, Pinned {
public:
    virtual ~Fence() = default;

    // Never blocks. Pending also stands for "can't tell".
    virtual FenceStatus query() = 0;

    // May return Pending, and is then called again after a pause.
    virtual FenceStatus wait() { return query(); }
};

// A release that waits for its fences. Destroying it without release() abandons the memory.
class Deferred : public metadata::Object, Pinned {
public:
    explicit Deferred(const void* owner) : owner_(owner) {}
    virtual ~Deferred() = default;
    virtual umf_result_t release() = 0;

    // Either may be empty. Work can be waited for; peers that have the memory open can't.
    Owned<Fence> work;
    Owned<Fence> holders;

private:
    friend class DeferredQueue;
    const void* owner_;
    Link<Deferred> link_;
    // 0, or 1 + the fork epoch in which a thread took it to poll.
    uint32_t taken_ = 0;
};

// Fences are queried, and memory is released, with no lock held.
class DeferredQueue : Pinned {
public:
    // What one slow path spends on polling, so that its time stays flat however many are pending.
    static constexpr size_t kGlance = 8;
    static constexpr size_t kAll = SIZE_MAX;

    void add(Owned<Deferred> deferred);

    // Polls up to `most` entries, those polled longest ago first. True if any was released.
    bool poll(size_t most) { return size() != 0 && poll_entries(most); }

    // Ends all entries of one owner: waits for their work, then releases those that no peer holds
    // and abandons the others.
    void finish(const void* owner);

    size_t size() const { return size_.load(std::memory_order_relaxed); }

    // The first failure of a fence or a release since the previous call.
    umf_result_t take_failure();

private:
    bool poll_entries(size_t most);
    bool advance(Deferred& deferred, bool wait);
    void discard(Deferred& deferred);
    void keep_failure(umf_result_t failure, std::string_view reason);

    std::atomic<size_t> size_{0};
    Mutex mutex_;
    umf_result_t failure_ = kOk;
    // Empty if there was no memory for it.
    Vector<char> failure_reason_;
    List<Deferred, &Deferred::link_> entries_;
};

} // namespace umf
