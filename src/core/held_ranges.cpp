#include "core/held_ranges.hpp"

#include "core/call_context.hpp"

namespace umf::held_ranges {
namespace {

constinit Immortal<DeferredQueue> queue;

class HeldRange final : public Deferred {
public:
    HeldRange(Provider& provider, Range range) : provider_(provider), range_(range) {
        size = range.size;
        owner = &provider;
        provider_.add_reference();
    }
    ~HeldRange() override { report_cleanup(provider_.drop_reference()); }

    umf_result_t release() override {
        const KeepContents scope(keep_contents_);
        report_cleanup(provider_.free(range_.pointer(), range_.size));
        return kOk;
    }

    umf_result_t release_held() override {
        report_cleanup(provider_.abandon(range_));
        return kOk;
    }

private:
    Provider& provider_;
    Range range_;
    bool keep_contents_ = KeepContents::requested();
};

bool may_poll() {
    return any() && !inside_fork_gate() && !call_context().in_client_code;
}

} // namespace

umf_result_t add(Provider& provider, Range range, Owned<Fence> holders) {
    auto held = make<HeldRange>(provider, range);
    UMF_TRY(held);
    (*held)->holders = std::move(holders);
    queue->add(std::move(*held));
    return kOk;
}

void glance() {
    if (may_poll()) [[unlikely]] {
        queue->glance();
    }
}

bool poll_all() {
    return may_poll() && queue->poll_all();
}

bool any() {
    return queue->size() != 0;
}

void finish(Provider& provider) {
    queue->finish(&provider);
}

} // namespace umf::held_ranges
