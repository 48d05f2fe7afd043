// A bell is a named event that resets itself when it ends a wait.
#include "utils/os/bell.hpp"

#include "utils/os/system.hpp"
#include "utils/windows/win32.hpp"

namespace umf::os {
namespace {

Text<63> event_name(uint64_t id) {
    Text<63> name;
    name.append("Local\\umf-bell-%016zx", id);
    return name;
}

} // namespace

umf_result_t Bell::open(uint64_t id) {
    auto event = adopt(CreateEventA(nullptr, FALSE, FALSE, event_name(id).c_str()), kUnknown,
                       "create an event");
    UMF_TRY(event);
    handle_.reset(std::move(*event));
    return kOk;
}

void Bell::sleep(const Word& word, uint32_t armed, unsigned microseconds) const {
    if (word.load() == armed) {
        WaitForSingleObject(win32(handle_.get()), (microseconds + 999) / 1000);
    }
}

void Bell::clear() const {
    ResetEvent(win32(handle_.get()));
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
void Bell::wake(const Word& /*word*/, uint64_t id, uint32_t /*listeners*/) const {
    const KeepLastError kept;
    if (HANDLE opened = OpenEventA(EVENT_MODIFY_STATE, FALSE, event_name(id).c_str())) {
        const Handle event(static_cast<Handle::Native>(address_of(opened)));
        SetEvent(opened);
    }
}

} // namespace umf::os
