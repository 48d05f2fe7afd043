// A claim is a named event, which exists while its occupant has a handle of it. Someone who is
// only looking keeps the name alive for a moment, so an occupant that leaves also sets the event.
#include "utils/os/presence.hpp"

#include "utils/os/shared_object.hpp"
#include "utils/os/system.hpp"
#include "utils/windows/win32.hpp"

namespace umf::os {
namespace {

// Global, since peers in different logon sessions must see each other. Events need no privilege
// for that.
Text<63> event_name(uint64_t object_key, uint64_t number) {
    Text<63> name;
    name.append("Global\\umf-%016zx-%zu", object_key, number);
    return name;
}

} // namespace

// A section can't grow, but its pages count only from when they are mapped.
Result<Handle> create_growing_object(const char* label, uint64_t largest) {
    return create_fixed_object(label, largest);
}

umf_result_t grow_object(const Handle& /*object*/, uint64_t /*least_size*/) {
    return kOk;
}

Result<bool> Presence::try_claim(const Handle& /*object*/, uint64_t object_key, uint32_t number,
                                 Handle* token) {
    leave();
    SetLastError(ERROR_SUCCESS);
    HANDLE created = CreateEventA(nullptr, TRUE, FALSE, event_name(object_key, number).c_str());
    const DWORD status = GetLastError();
    if (status == ERROR_ACCESS_DENIED) {
        return false;
    }
    auto event = adopt(created, kUnknown, "create an event");
    UMF_TRY(event);
    if (status != ERROR_ALREADY_EXISTS) {
        UMF_TRY(token != nullptr ? duplicate(event->native()).store(token) : kOk);
        shared_ = token != nullptr;
        event_ = std::move(*event);
    }
    return status != ERROR_ALREADY_EXISTS;
}

void Presence::leave() {
    const KeepLastError kept;
    if (event_ && !shared_ && !SetEvent(win32(event_))) {
        report_cleanup(fail_win32(kUnknown, "set an event"));
    }
    event_ = {};
}

umf_result_t Presence::share_with_children() {
    shared_ = true;
    return kOk;
}

bool Presence::claimed(const Handle& /*object*/, uint64_t object_key, uint32_t number) {
    const KeepLastError kept;
    HANDLE opened = OpenEventA(SYNCHRONIZE, FALSE, event_name(object_key, number).c_str());
    if (opened == nullptr) {
        return GetLastError() != ERROR_FILE_NOT_FOUND;
    }
    const Handle event(static_cast<Handle::Native>(address_of(opened)));
    return WaitForSingleObject(opened, 0) != WAIT_OBJECT_0;
}

} // namespace umf::os
