#include "api/control_paths.hpp"
#include "api/lifecycle.hpp"
#include "core/region.hpp"
#include "ctl/logger.hpp"
#include "ipc/importer.hpp"
#include "utils/os/system.hpp"
#include "utils/setting_text.hpp"

#include <umf.h>

namespace umf::api {
namespace {

constinit Mutex mutex;
constinit std::atomic<size_t> count{0};

std::optional<size_t> number_setting(const char* variable) {
    const std::string_view text = environment_setting(variable);
    std::optional<size_t> value;
    if (!text.empty() && parse_size(text).store(&value) != kOk) {
        warn_unusable(variable, text, "it is not a number");
    }
    return value;
}

void start() {
    watch_for_forks();
    ctl::configure_log(os::environment("UMF_LOG"));
    start_control();
    ipc::set_mapping_limit(number_setting("UMF_MAX_OPENED_IPC_HANDLES"));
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
