// The native errors of the providers of host memory. Each has its own codes for the same causes.
#pragma once

#include "utils/thread_state.hpp"

namespace umf {

enum class HostError : int32_t { None, Alloc, Bind, Free, PurgeLazy, PurgeForce, Topology };

// Keeps the cause and os::last_error() for this thread, and gives MEMORY_PROVIDER_SPECIFIC. The
// last-error text stays as the failed call left it.
umf_result_t fail_natively(ProviderKind kind, HostError error);

// As that, but only for a result that is MEMORY_PROVIDER_SPECIFIC already.
umf_result_t note_if_native(umf_result_t result, ProviderKind kind, HostError error);

// Refuses a protection or a visibility that has no meaning.
umf_result_t check_access(unsigned protection, unsigned visibility);

// Refuses an IPC call on a provider whose visibility is private.
umf_result_t fail_as_private(const char* provider_name);

umf_result_t last_host_error(ProviderKind kind, const char** message, int32_t* code);

} // namespace umf
