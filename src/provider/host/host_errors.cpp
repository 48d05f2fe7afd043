#include "provider/host/host_errors.hpp"

#include "utils/os/memory.hpp"
#include "utils/os/system.hpp"

namespace umf {
namespace {

struct Description {
    const char* text;
    int32_t HostErrors::Codes::*code;
};

// By HostError.
constexpr Description kDescriptions[] = {
    {"success", &HostErrors::Codes::success},
    {"memory allocation failed", &HostErrors::Codes::alloc},
    {"binding memory to NUMA node failed", &HostErrors::Codes::bind},
    {"memory deallocation failed", &HostErrors::Codes::free},
    {"lazy purging failed", &HostErrors::Codes::purge_lazy},
    {"force purging failed", &HostErrors::Codes::purge_force},
    {"HWLOC topology discovery failed", &HostErrors::Codes::topology},
};

} // namespace

umf_result_t HostErrors::fail(HostError error) {
    last_.set({static_cast<int32_t>(error), os::last_error()});
    return kProviderSpecific;
}

umf_result_t HostErrors::describe_last(const char** message, int32_t* code) const {
    const NativeError error = last_.get();
    const Description& description = kDescriptions[error.code];
    *code = codes_.*description.code;
    *message = description.text;
    // A thread that has recorded an error has a state of its own.
    if (error.os_error != 0) {
        auto& text = peek_thread().native_text;
        text.assign(description.text);
        text.append(": %s", os::error_text(error.os_error).c_str());
        *message = text.c_str();
    }
    return kOk;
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

} // namespace umf
