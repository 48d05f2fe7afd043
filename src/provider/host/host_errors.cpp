#include "provider/host/host_errors.hpp"

#include "utils/os/memory.hpp"
#include "utils/os/system.hpp"

#include <umf/providers/provider_devdax_memory.h>
#include <umf/providers/provider_file_memory.h>
#include <umf/providers/provider_fixed_memory.h>
#include <umf/providers/provider_os_memory.h>

namespace umf {
namespace {

struct Description {
    const char* text;
    // By ProviderKind; 0 where that provider never fails in this way.
    int32_t codes[4];
};

// By HostError.
constexpr Description kDescriptions[] = {
    {"success",
     {UMF_OS_RESULT_SUCCESS, UMF_FIXED_RESULT_SUCCESS, UMF_FILE_RESULT_SUCCESS,
      UMF_DEVDAX_RESULT_SUCCESS}},
    {"memory allocation failed",
     {UMF_OS_RESULT_ERROR_ALLOC_FAILED, 0, UMF_FILE_RESULT_ERROR_ALLOC_FAILED,
      UMF_DEVDAX_RESULT_ERROR_ALLOC_FAILED}},
    {"binding memory to NUMA node failed", {UMF_OS_RESULT_ERROR_BIND_FAILED, 0, 0, 0}},
    {"memory deallocation failed",
     {UMF_OS_RESULT_ERROR_FREE_FAILED, 0, UMF_FILE_RESULT_ERROR_FREE_FAILED,
      UMF_DEVDAX_RESULT_ERROR_FREE_FAILED}},
    {"lazy purging failed", {UMF_OS_RESULT_ERROR_PURGE_LAZY_FAILED, 0, 0, 0}},
    {"force purging failed",
     {UMF_OS_RESULT_ERROR_PURGE_FORCE_FAILED, UMF_FIXED_RESULT_ERROR_PURGE_FORCE_FAILED,
      UMF_FILE_RESULT_ERROR_PURGE_FORCE_FAILED, UMF_DEVDAX_RESULT_ERROR_PURGE_FORCE_FAILED}},
    {"HWLOC topology discovery failed", {UMF_OS_RESULT_ERROR_TOPO_DISCOVERY_FAILED, 0, 0, 0}},
};

} // namespace

umf_result_t fail_natively(ProviderKind kind, HostError error) {
    const int os_error = os::last_error();
    if (ThreadState* thread = this_thread()) {
        thread->native_errors[static_cast<size_t>(kind)] = {static_cast<int32_t>(error), os_error};
    }
    return kProviderSpecific;
}

umf_result_t note_if_native(umf_result_t result, ProviderKind kind, HostError error) {
    return result == kProviderSpecific ? fail_natively(kind, error) : result;
}

umf_result_t check_access(unsigned protection, unsigned visibility) {
    if ((protection & ~os::kAllProtectionBits) != 0) {
        return fail(kInvalidArgument, "unknown protection bits in %#x", protection);
    }
    if (visibility != UMF_MEM_MAP_PRIVATE && visibility != UMF_MEM_MAP_SHARED) {
        return fail(kInvalidArgument, "unknown visibility %u", visibility);
    }
    return kOk;
}

umf_result_t fail_as_private(const char* provider_name) {
    return fail(kInvalidArgument,
                "provider \"%s\" is private; IPC needs the visibility UMF_MEM_MAP_SHARED",
                provider_name);
}

umf_result_t last_host_error(ProviderKind kind, const char** message, int32_t* code) {
    ThreadState& thread = peek_thread();
    const NativeError error = thread.native_errors[static_cast<size_t>(kind)];
    const Description& description = kDescriptions[error.code];
    *code = description.codes[static_cast<size_t>(kind)];
    *message = description.text;
    // A thread that has recorded an error has a state of its own.
    if (error.os_error != 0) {
        thread.native_text.assign(description.text);
        thread.native_text.append(": %s", os::error_text(error.os_error).c_str());
        *message = thread.native_text.c_str();
    }
    return kOk;
}

} // namespace umf
