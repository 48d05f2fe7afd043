#include "provider/level_zero/loader.hpp"

#include "utils/os/platform.hpp"
#include "utils/os/system.hpp"
#include "utils/thread_state.hpp"

namespace umf::level_zero {
namespace {

constinit LastError last_error;
constinit GpuDriver<Loader> the_loader;

const char* meaning_of(ze_result_t result) {
    switch (result) {
    case ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY:
        return "out of host memory";
    case ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY:
        return "out of device memory; free blocks or trim the pools";
    case ZE_RESULT_ERROR_DEVICE_LOST:
        return "the device is lost; make a new context";
    case ZE_RESULT_ERROR_UNINITIALIZED:
        return "the driver is not running; call zeInit first";
    case ZE_RESULT_ERROR_UNSUPPORTED_SIZE:
        return "unsupported size";
    case ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT:
        return "unsupported alignment";
    case ZE_RESULT_ERROR_INVALID_ARGUMENT:
        return "invalid argument";
    default:
        return "see ze_result_t in ze_api.h";
    }
}

umf_result_t code_for(ze_result_t result) {
    if (result == ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY) {
        return kOutOfMemory;
    }
    return result == ZE_RESULT_ERROR_INVALID_ARGUMENT ? kInvalidArgument : kProviderSpecific;
}

} // namespace

Result<const Loader*> Loader::get() {
    return the_loader.get();
}

const char* Loader::library_name() {
    const char* chosen = os::environment("UMF_ZE_LOADER_LIB_NAME");
    if (chosen != nullptr && *chosen != '\0') {
        return chosen;
    }
    return os::kIsWindows ? "ze_loader.dll" : "libze_loader.so.1";
}

#define UMF_ZE_REQUIRE(name) entry_points.require(#name, name);
#define UMF_ZE_PREFER(name) entry_points.optional(#name, name);

void Loader::bind(EntryPoints& entry_points){UMF_ZE_REQUIRED_CALLS(UMF_ZE_REQUIRE)
                                                 UMF_ZE_OPTIONAL_CALLS(UMF_ZE_PREFER)}

umf_result_t check(ze_result_t result, const char* action) {
    if (result == ZE_RESULT_SUCCESS) {
        return kOk;
    }
    last_error.set({.code = static_cast<int32_t>(result)});
    return fail(code_for(result), "Level Zero failed to %s with 0x%x: %s", action,
                static_cast<unsigned>(result), meaning_of(result));
}

int32_t last_native_result() {
    return last_error.get().code;
}

} // namespace umf::level_zero
