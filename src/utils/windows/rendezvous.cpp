#include "utils/os/rendezvous.hpp"

#include "utils/os/system.hpp"
#include "utils/os/thread.hpp"
#include "utils/windows/section.hpp"

namespace umf::os {

// Names are those of the logon session, and a section's default permissions keep other users out.
Result<Rendezvous::Outcome> Rendezvous::join(const Request& request) {
    Text<63> name;
    name.append("umf-name-%016zx-%016zx", request.key.high, request.key.low);
    Text<79> path;
    path.append("Local\\%s", name.c_str());
    const uint64_t deadline = monotonic_milliseconds() + request.patience_ms;
    do {
        HANDLE found = OpenFileMappingA(FILE_MAP_READ | FILE_MAP_WRITE, FALSE, path.c_str());
        const bool absent = found == nullptr && GetLastError() == ERROR_FILE_NOT_FOUND;
        if (absent && request.largest == 0) {
            return Outcome::Absent;
        }
        auto object = absent ? create_section(name.c_str(), request.largest)
                             : adopt(found, kInvalidArgument, "open the section ", name.c_str());
        if (object) {
            object_.reset(std::move(*object));
            return Outcome::Joined;
        }
        if (!absent || object.code() != kInvalidArgument) {
            return object.code();
        }
        yield();
    } while (monotonic_milliseconds() < deadline);
    return Outcome::Silent;
}

void Rendezvous::leave() {
    report_cleanup(object_.close());
}

umf_result_t Rendezvous::serve_in_child() {
    return kOk;
}

} // namespace umf::os
