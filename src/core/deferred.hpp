// Deferred release: the one way in which memory is given up later than its owner asked.
#pragma once

#include "utils/list.hpp"
#include "utils/metadata.hpp"
#include "utils/mutex.hpp"
#include "utils/vector.hpp"

#include <atomic>
#include <optional>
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

// A release that waits for its fences.
class Deferred : public metadata::Object, Pinned {
public:
    virtual ~Deferred() = default;
    virtual umf_result_t release() = 0;

    // In place of release, when its queue ends while peers still hold the memory.
    virtual umf_result_t release_held() { return release(); }

    // Either may be empty. Work can be waited for; peers that have the memory open can't.
    Owned<Fence> work;
    Owned<Fence> holders;
    // 0 if unknown.
    size_t size = 0;
    // Otherwise it only sees its fences to their end.
    bool is_block = false;
    // For DeferredQueue::finish.
    const void* owner = nullptr;

private:
    friend class DeferredQueue;
    Link<Deferred> link_;
    // Set while a thread polls it. It stays set in a child, which must then never touch it.
    std::optional<ProcessStamp> polled_in_;
};

// Set by the IPC layer: a count that moves when a peer closes a block that was freed.
extern constinit std::atomic<uint64_t (*)()> count_ended_holds;

// Entries wait in groups by size, so that no backlog of small ones hides a large one. Fences are
// queried, and memory is released, with no lock held.
class DeferredQueue : Pinned {
public:
    void add(Owned<Deferred> deferred);

    // For slow paths: polls a few entries of each group, in a time that no backlog lengthens.
    void glance() {
        if (size() != 0) [[unlikely]] {
            poll(false);
        }
    }

    // True if any was released.
    bool poll_all() { return size() != 0 && poll(true); }

    // Ends all entries of one owner, waiting for their work but not for their holders.
    void finish(const void* owner = nullptr);

    size_t size() const { return size_.load(std::memory_order_relaxed); }
    size_t blocks() const { return blocks_.load(std::memory_order_relaxed); }
    size_t bytes() const { return bytes_.load(std::memory_order_relaxed); }

    // The first failure of a fence or a release since the previous call.
    umf_result_t take_failure();

private:
    // What one glance spends on a group.
    static constexpr size_t kGlance = 8;
    static constexpr size_t kGroups = 12;

    struct Group {
        // New entries come first, and then those polled longest ago.
        List<Deferred, &Deferred::link_> entries;
        size_t count = 0;
        // Glances pass it by until the clock or the count of ended holds has moved.
        uint64_t resting_at = 0;
    };

    Group& group_of(const Deferred& deferred) UMF_REQUIRES(mutex_);
    bool poll(bool all);
    bool poll_group(Group& group, size_t most, uint64_t moment) UMF_REQUIRES(mutex_);
    bool try_to_release(Deferred& deferred, bool last_chance) UMF_REQUIRES(mutex_);
    bool advance(Deferred& deferred, bool last_chance);
    void unlist(Deferred& deferred) UMF_REQUIRES(mutex_);
    void keep_failure(umf_result_t failure, std::string_view reason);

    std::atomic<size_t> size_{0};
    std::atomic<size_t> blocks_{0};
    std::atomic<size_t> bytes_{0};
    // The moment at which every group was resting.
    std::atomic<uint64_t> resting_at_{0};
    std::atomic<bool> has_had_holders_{false};
    Mutex mutex_;
    Condition poll_ended_;
    umf_result_t failure_ UMF_GUARDED_BY(mutex_) = kOk;
    // Empty if there was no memory for it.
    Vector<char> failure_reason_ UMF_GUARDED_BY(mutex_);
    Group groups_[kGroups] UMF_GUARDED_BY(mutex_);
};

} // namespace umf
