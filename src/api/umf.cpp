#include "api/control_paths.hpp"
#include "api/lifecycle.hpp"
#include "core/region.hpp"
#include "ipc/importer.hpp"
#include "utils/log.hpp"
#include "utils/os/system.hpp"

#include <umf.h>

#include <charconv>

namespace umf::api {
namespace {

constinit Mutex mutex;
constinit std::atomic<size_t> count{0};

std::optional<size_t> decimal_setting(const char* variable) {
    const char* text = os::environment(variable);
    if (text == nullptr) {
        return std::nullopt;
    }
    size_t value = 0;
    const char* end = text + std::strlen(text);
    const auto parsed = std::from_chars(text, end, value);
    if (parsed.ec != std::errc{} || parsed.ptr != end) {
        log::write(log::Level::Warning, "%s is ignored: it is not a decimal number", variable);
        return std::nullopt;
    }
    return value;
}

void start() {
    watch_for_forks();
    log::configure(os::environment("UMF_LOG"));
    start_control();
    ipc::set_mapping_limit(decimal_setting("UMF_MAX_OPENED_IPC_HANDLES"));
}

void stop() {
    stop_control();
    hide_all_regions();
}

} // namespace

void ensure_initialized() {
    if (count.load() == 0) {
        const Lock lock(mutex);
        if (count.load() == 0) {
            start();
            count = 1;
        }
    }
}

umf_result_t check_initialized() {
    return count.load() != 0 ? kOk : fail(kUnknown, "the library has been torn down");
}

UMF_AT_LOAD(ensure_initialized)

} // namespace umf::api

using namespace umf;

umf_result_t umfInit(void) {
    const Lock lock(api::mutex);
    if (api::count.load() == 0) {
        api::start();
    }
    ++api::count;
    return kOk;
}

umf_result_t umfTearDown(void) {
    const Lock lock(api::mutex);
    if (api::count.load() != 0 && --api::count == 0) {
        api::stop();
    }
    return kOk;
}

int umfGetCurrentVersion(void) {
    return UMF_VERSION_CURRENT;
}
