// The native errors of the providers of host memory. Each has its own codes for the same causes.
#pragma once

#include "utils/thread_state.hpp"

namespace umf {

enum class HostError : int32_t { None, Alloc, Bind, Free, PurgeLazy, PurgeForce, Topology };

// Each kind of provider has one, with static storage.
class HostErrors {
public:
    // 0 where the provider never fails in that way.
    struct Codes {
        int32_t success = 0;
        int32_t alloc = 0;
        int32_t bind = 0;
        int32_t free = 0;
        int32_t purge_lazy = 0;
        int32_t purge_force = 0;
        int32_t topology = 0;
    };

    constexpr explicit HostErrors(Codes codes) : codes_(codes) {}

    // Keeps the cause and os::last_error() for this thread, and gives MEMORY_PROVIDER_SPECIFIC. The
    // last-error text stays as the failed call left it.
    umf_result_t fail(HostError error);

    // As that, but only for a result that is MEMORY_PROVIDER_SPECIFIC already.
    umf_result_t note(umf_result_t result, HostError error) {
        return result == kProviderSpecific ? fail(error) : result;
    }

    umf_result_t describe_last(const char** message, int32_t* code) const;

private:
    Codes codes_;
    LastError last_;
};

// Refuses a protection or a visibility that has no meaning.
umf_result_t check_access(unsigned protection, unsigned visibility);

// Refuses an IPC call on a provider whose visibility is private.
umf_result_t fail_as_private(const char* provider_name);

} // namespace umf
