#pragma once

#include "utils/thread_state.hpp"

namespace umf {

// While one lives, what this thread frees to a provider may still hold live blocks, whose bytes a
// persistent provider must keep. It travels with the thread so that it reaches a provider that a
// client has wrapped.
class [[nodiscard]] KeepContents : Pinned {
public:
    explicit KeepContents(bool keep = true) {
        if (thread_ != nullptr) {
            thread_->frees_keep_contents = keep;
        }
    }

    ~KeepContents() {
        if (thread_ != nullptr) {
            thread_->frees_keep_contents = previous_;
        }
    }

    // With no thread state to tell by, keeping is the answer that loses nothing.
    static bool requested() {
        const ThreadState* thread = this_thread();
        return thread == nullptr || thread->frees_keep_contents;
    }

private:
    ThreadState* thread_ = this_thread();
    bool previous_ = thread_ != nullptr && thread_->frees_keep_contents;
};

} // namespace umf
