#include "ipc/cache_sweeper.hpp"

#include "utils/os/thread.hpp"

#include <cstdlib>

namespace umf::ipc {
namespace {

constexpr unsigned kTicksOfASecond = 1000 / os::BackgroundThread::kTickMs;

// Providers and their drivers may be torn down from then on.
constinit std::atomic<bool> exiting{false};

} // namespace

umf_result_t CacheSweeper::prepare() {
    if (!threads_are_allowed()) {
        return kNotSupported;
    }
    if (!knows_of_exit_ && std::atexit([] { exiting = true; }) != 0) {
        return fail(kOutOfMemory, "cannot watch for the program's exit");
    }
    knows_of_exit_ = true;
    quiet_ticks_ = 0;
    return kOk;
}

void CacheSweeper::work() {
    os::sleep_microseconds(kTickMs * 1000);
    const Lock lock(imports_mutex);
    const uint64_t opens = cache_->opens();
    quiet_ticks_ = std::exchange(seen_opens_, opens) == opens ? quiet_ticks_ + 1 : 0;
    cache_->notice_dead_exporters();
    report_cleanup(cache_->close_idle([&](Mapping& mapping) {
        if (exiting || !mapping.watched) {
            return false;
        }
        const bool may_expire = quiet_ticks_ >= kTicksOfASecond && mapping.builtin;
        return mapping.exporter->seen_dead ||
               (may_expire && (mapping.opener.pool == nullptr || mapping.is_dead() ||
                               mapping.exporter->exporter_state() != os::LifeSign::Alive));
    }));
}

// A busy consumer may have nothing idle just when this looks.
bool CacheSweeper::has_job() {
    const Lock lock(imports_mutex);
    return quiet_ticks_ == 0 ||
           cache_->any_idle([](const Mapping& mapping) { return mapping.watched; });
}

} // namespace umf::ipc
