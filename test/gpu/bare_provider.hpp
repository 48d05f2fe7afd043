#pragma once

#include "core/builtin_provider.hpp"
#include "gpu/gpu_rig.hpp"

namespace umf::test {

/// The rig's provider through its own interface, with no handle around it.
class BareProvider : Pinned {
public:
    explicit BareProvider(const std::shared_ptr<void>& params) {
        EXPECT_OK(gpu_rig().ops()->initialize(params.get(), &state_));
    }
    ~BareProvider() { EXPECT_OK(gpu_rig().ops()->finalize(state_)); }

    BuiltinProvider* operator->() const { return static_cast<BuiltinProvider*>(state_); }

private:
    void* state_ = nullptr;
};

} // namespace umf::test
