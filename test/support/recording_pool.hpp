// A client's pool that records every call and fails on demand. Each block is one allocation from
// its provider.
#pragma once

#include "support/call_log.hpp"
#include "support/owners.hpp"

namespace umf::test {

class RecordingPool : public CallLog {
public:
    /// Every member is filled in. The params are the address of a RecordingPool.
    static umf_memory_pool_ops_t ops();

    /// The result must not outlive this object. The calls of the creation are forgotten.
    Pool create(umf_memory_provider_handle_t provider, umf_pool_create_flags_t flags = 0);

    /// The provider handle that `initialize` was given.
    umf_memory_provider_handle_t provider() const { return provider_; }

    /// The path of the latest control call.
    std::string ctl_path;

private:
    struct Members;

    umf_memory_provider_handle_t provider_ = nullptr;
    std::mutex sizes_mutex_;
    std::map<const void*, size_t> sizes_;
};

} // namespace umf::test
