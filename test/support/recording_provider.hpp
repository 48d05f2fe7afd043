// A client's provider that records every call, fails on demand and forwards the rest.
#pragma once

#include "support/builtin.hpp"
#include "support/call_log.hpp"

namespace umf::test {

class RecordingProvider : public CallLog {
public:
    static constexpr int32_t kNativeCode = 77;

    explicit RecordingProvider(Provider upstream = make_os_provider())
        : upstream_(std::move(upstream)) {}

    /// Every member is filled in. The params are the address of a RecordingProvider.
    static umf_memory_provider_ops_t ops();
    /// The same without split and merge.
    static umf_memory_provider_ops_t ops_without_split();

    /// The result must not outlive this object. The calls of the creation are forgotten.
    Provider create(const umf_memory_provider_ops_t& table = ops());

    /// The allocations not yet freed: size by address, following splits and merges.
    std::map<uintptr_t, size_t> live() const;
    size_t live_bytes() const;
    /// Frees that matched no allocation in address and size. They are not forwarded.
    size_t stray_frees() const;

    /// The value of every property, as a uint32_t.
    uint32_t property_value = 0;
    /// The path of the latest control call.
    std::string ctl_path;

private:
    struct Members;

    Provider upstream_;
    mutable std::mutex live_mutex_;
    std::map<uintptr_t, size_t> live_;
    size_t stray_frees_ = 0;
};

} // namespace umf::test
