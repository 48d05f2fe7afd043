#include "utils/os/handle.hpp"

#include "utils/os/handle_service.hpp"
#include "utils/os/system.hpp"
#include "utils/windows/section.hpp"

namespace umf::os {
namespace {

Result<uint64_t> creation_time(HANDLE process) {
    FILETIME created{};
    FILETIME unused[3];
    if (!GetProcessTimes(process, &created, &unused[0], &unused[1], &unused[2])) {
        return fail_win32(kUnknown, "read the creation time of a process");
    }
    return from_halves(created.dwHighDateTime, created.dwLowDateTime);
}

Result<Handle> copy_handle(HANDLE process, Handle::Native handle) {
    // Negative values stand for the process itself, its thread and its token.
    if (handle <= 0) {
        return fail(kInvalidArgument, "%lld is no handle", static_cast<long long>(handle));
    }
    HANDLE copy = nullptr;
    const bool copied = DuplicateHandle(process, win32(handle), GetCurrentProcess(), &copy, 0,
                                        FALSE, DUPLICATE_SAME_ACCESS);
    return adopt(copied ? copy : nullptr, kInvalidArgument, "copy a handle with DuplicateHandle");
}

} // namespace

umf_result_t Handle::close() {
    if (native_ == kNone) {
        return kOk;
    }
    const KeepLastError kept;
    return CloseHandle(win32(release())) ? kOk : fail_win32(kUnknown, "close a handle");
}

Result<ObjectId> identify(Handle::Native handle) {
    if (!is_file(handle)) {
        auto label = read_label(handle);
        UMF_TRY(label);
        return label->id;
    }
    BY_HANDLE_FILE_INFORMATION file;
    if (!GetFileInformationByHandle(win32(handle), &file)) {
        return fail_win32(kUnknown, "identify a file");
    }
    return ObjectId{file.dwVolumeSerialNumber,
                    from_halves(file.nFileIndexHigh, file.nFileIndexLow)};
}

// Windows programs have no way to close handles that they don't know of.
WatchedHandle::Mark WatchedHandle::mark(Handle& /*handle*/) {
    return {};
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
bool WatchedHandle::still_marked() const {
    return true;
}

uint64_t process_token() {
    return creation_time(GetCurrentProcess()).value_or(0);
}

uint64_t handle_limit() {
    return UINT32_MAX;
}

bool last_error_is_shortage() {
    const DWORD error = GetLastError();
    return error == ERROR_NOT_ENOUGH_MEMORY || error == ERROR_COMMITMENT_LIMIT ||
           error == ERROR_NO_SYSTEM_RESOURCES;
}

Result<Handle> duplicate(Handle::Native handle) {
    return copy_handle(GetCurrentProcess(), handle);
}

Result<Handle> open_peer(uint32_t process, uint64_t token) {
    auto exporter =
        adopt(OpenProcess(PROCESS_DUP_HANDLE | PROCESS_QUERY_LIMITED_INFORMATION, FALSE, process),
              kInvalidArgument,
              "open the exporter, which must be alive, of this user, and not more elevated");
    UMF_TRY(exporter);
    auto created = creation_time(win32(*exporter));
    UMF_TRY(created);
    if (*created != token) {
        return fail(kInvalidArgument,
                    "the exporter has exited, and its id %u now belongs to another process",
                    process);
    }
    return exporter;
}

Result<Handle> copy_handle_from(uint32_t process, uint64_t token, Handle::Native handle) {
    auto exporter = open_peer(process, token);
    UMF_TRY(exporter);
    return copy_handle(win32(*exporter), handle);
}

// A process of the same user can always copy handles for itself, so there is no service.
umf_result_t serve_handles(const HandleService& /*service*/) {
    return kNotSupported;
}

void publish_life_sign(std::atomic<uint32_t>& /*word*/) {}

Result<Handle> request_handle(uint64_t /*service*/, const HandleRequest& /*request*/) {
    return refuse(kNotSupported, "Windows has none");
}

} // namespace umf::os
