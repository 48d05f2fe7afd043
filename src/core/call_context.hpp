// Scopes that set the thread's CallContext.
#pragma once

#include "utils/thread_state.hpp"

namespace umf {

// Sets one field for its own lifetime, and does nothing on a thread that can have no state.
template <auto kField>
class [[nodiscard]] ContextField : Pinned {
    using Value = std::remove_reference_t<decltype(CallContext{}.*kField)>;

public:
    explicit ContextField(Value value) {
        if (thread_ != nullptr) {
            previous_ = std::exchange(thread_->context.*kField, value);
        }
    }
    ~ContextField() {
        if (thread_ != nullptr) {
            thread_->context.*kField = previous_;
        }
    }

protected:
    ThreadState* const thread_ = this_thread();
    Value previous_{};
};

inline const CallContext& call_context() {
    return peek_thread().context;
}

// Marks a call into a client's code, which may hold locks of its own. An allocation that meets a
// budget in there just fails; the outermost one makes room and starts over.
struct [[nodiscard]] InClientCode : ContextField<&CallContext::in_client_code> {
    InClientCode() : ContextField(true) {}
};

// While one lives, what this thread frees may still hold live blocks, whose bytes a persistent
// provider must keep.
class [[nodiscard]] KeepContents : ContextField<&CallContext::keep_contents> {
public:
    explicit KeepContents(bool keep = true) : ContextField(keep), counted_(keep && !thread_) {
        stateless_keepers.fetch_add(counted_ ? 1 : 0);
    }
    ~KeepContents() { stateless_keepers.fetch_sub(counted_ ? 1 : 0); }

    static bool requested() {
        const ThreadState* thread = this_thread();
        return thread != nullptr ? thread->context.keep_contents : stateless_keepers.load() != 0;
    }

private:
    // Dying threads have no state, and share this. At worst it keeps bytes that could have gone.
    static constinit inline std::atomic<unsigned> stateless_keepers{0};

    bool counted_;
};

} // namespace umf
