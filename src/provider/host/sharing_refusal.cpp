#include "provider/host/sharing_refusal.hpp"

#include "utils/log.hpp"
#include "utils/os/system.hpp"

namespace umf {

std::optional<SharingRefusal::Cause> SharingRefusal::latest_cause() {
    const os::Shortage shortage = os::shortage_in(os::last_error());
    if (shortage == os::Shortage::Room) {
        return std::nullopt;
    }
    return Cause{Text<200>(last_error_text()), shortage == os::Shortage::None};
}

void SharingRefusal::record(const Cause& cause) {
    {
        const Lock lock(mutex_);
        cause_ = cause.text;
    }
    if (!happened_.exchange(true)) {
        log::write(log::Level::Warning, "the heap goes on in private memory: %s",
                   cause.text.c_str());
    }
    if (cause.lasts) {
        lasts_ = true;
    }
}

umf_result_t SharingRefusal::explain() {
    const Lock lock(mutex_);
    return fail(kNotSupported,
                "the memory is private, since the system refused shared memory, as a system-call "
                "filter may: %s",
                cause_.c_str());
}

} // namespace umf
