#include "api/control_paths.hpp"
#include "core/api_calls.hpp"
#include "core/region.hpp"
#include "ctl/config.hpp"
#include "ctl/defaults.hpp"
#include "ctl/logger.hpp"
#include "ipc/importer.hpp"
#include "observe/leak_report.hpp"
#include "observe/monitor.hpp"
#include "observe/profiler.hpp"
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
    const auto receive = [](ctl::Query& query) { return answer_from_root(query); };
    if (const char* text = os::environment("UMF_CONF"); text != nullptr && *text != '\0') {
        ctl::apply_config(text, ctl::Syntax::Variable, "UMF_CONF", receive);
    }
    if (const std::string_view path = environment_setting("UMF_CONF_FILE"); !path.empty()) {
        ctl::apply_config_file(path, receive);
    }
    profile::configure();
    monitor::set_wanted(environment_switch("UMF_MONITOR", false));
    if (environment_switch("UMF_REPORT_LEAKS", false)) {
        leak_report::arm();
    }
    ipc::set_mapping_limit(number_setting("UMF_MAX_OPENED_IPC_HANDLES"));
}

void stop() {
    leak_report::write();
    Budget::forget_names();
    ctl::provider_defaults().clear();
    ctl::pool_defaults().clear();
    live_providers.hide_all();
    live_pools.hide_all();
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
