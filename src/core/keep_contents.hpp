#pragma once

#include "utils/thread_state.hpp"

namespace umf {

// While one lives, what this thread frees to a provider may still hold live blocks, whose bytes a
// persistent provider must keep. It travels with the thread so that it reaches a provider that a
// client has wrapped.
class [[nodiscard]] KeepContents : Pinned {
public:
    explicit KeepContents(bool keep = true) : counted_(keep && thread_ == nullptr) {
        if (thread_ != nullptr) {
            thread_->frees_keep_contents = keep;
        } else if (counted_) {
            stateless_keepers.fetch_add(1);
        }
    }

    ~KeepContents() {
        if (thread_ != nullptr) {
            thread_->frees_keep_contents = previous_;
        } else if (counted_) {
            stateless_keepers.fetch_sub(1);
        }
    }

    static bool requested() {
        const ThreadState* thread = this_thread();
        return thread != nullptr ? thread->frees_keep_contents : stateless_keepers.load() != 0;
    }

private:
    // Dying threads have no state, and share this. At worst it keeps bytes that could have gone.
    static constinit inline std::atomic<unsigned> stateless_keepers{0};

    ThreadState* thread_ = this_thread();
    bool previous_ = thread_ != nullptr && thread_->frees_keep_contents;
    bool counted_;
};

} // namespace umf
