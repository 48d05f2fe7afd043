// A place is a named event, which exists while its occupant has a handle of it. Someone who is
// only looking keeps the name alive for a moment, so an occupant that leaves also sets the event.
#include "utils/os/presence.hpp"

#include "utils/os/system.hpp"
#include "utils/windows/win32.hpp"

namespace umf::os {
namespace {

// Global, since peers in different logon sessions must see each other. Events need no privilege
// for that.
Text<63> event_name(uint64_t object_key, uint64_t place) {
    Text<63> name;
    name.append("Global\\umf-%016zx-%zu", object_key, place);
    return name;
}

} // namespace

Result<uint32_t> Presence::claim(const Handle& /*object*/, uint64_t object_key, Range places) {
    for (uint64_t place = places.base; places.contains(place); ++place) {
        SetLastError(ERROR_SUCCESS);
        HANDLE created = CreateEventA(nullptr, TRUE, FALSE, event_name(object_key, place).c_str());
        const DWORD status = GetLastError();
        if (status == ERROR_ACCESS_DENIED) {
            continue;
        }
        auto event = adopt(created, kUnknown, "create an event");
        UMF_TRY(event);
        if (status != ERROR_ALREADY_EXISTS) {
            place_.reset(std::move(*event));
            return static_cast<uint32_t>(place);
        }
    }
    return fail(kOutOfResources, "all %zu places on a shared object are taken", places.size);
}

void Presence::leave() {
    const KeepLastError kept;
    if (place_.get() && !SetEvent(win32(place_.get()))) {
        report_cleanup(fail_win32(kUnknown, "set an event"));
    }
    place_.reset({});
}

bool Presence::occupied(const Handle& /*object*/, uint64_t object_key, uint32_t place) {
    const KeepLastError kept;
    HANDLE opened = OpenEventA(SYNCHRONIZE, FALSE, event_name(object_key, place).c_str());
    if (opened == nullptr) {
        return GetLastError() != ERROR_FILE_NOT_FOUND;
    }
    const Handle event(static_cast<Handle::Native>(address_of(opened)));
    return WaitForSingleObject(opened, 0) != WAIT_OBJECT_0;
}

} // namespace umf::os
