#include "core/parking.hpp"

#include "core/keep_contents.hpp"

namespace umf::parking {
namespace {

constinit Immortal<DeferredQueue> parked;

class ParkedRegion final : public Deferred {
public:
    ParkedRegion(Provider& provider, void* pointer, size_t size)
        : Deferred(&provider), provider_(provider), pointer_(pointer), size_(size) {}

    umf_result_t release() override {
        const KeepContents scope(keep_contents_);
        report_cleanup(provider_.free(pointer_, size_));
        return kOk;
    }

private:
    Provider& provider_;
    void* pointer_;
    size_t size_;
    bool keep_contents_ = KeepContents::requested();
};

} // namespace

umf_result_t park(Provider& provider, void* pointer, size_t size, Owned<Fence> holders) {
    auto region = make<ParkedRegion>(provider, pointer, size);
    UMF_TRY(region);
    (*region)->holders = std::move(holders);
    parked->add(std::move(*region));
    return kOk;
}

bool poll(size_t most) {
    return parked->size() != 0 && !inside_fork_gate() && peek_thread().client_depth == 0 &&
           parked->poll(most);
}

void finish(Provider& provider) {
    parked->finish(&provider);
}

} // namespace umf::parking
