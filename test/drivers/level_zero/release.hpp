// The releases of Intel's driver that the test driver can imitate, from reading its source. The
// variable TEST_ZE_RELEASE names one for a process; the default is the platform's latest.
#pragma once

#include <cstdlib>
#include <string_view>

namespace ze_driver {

enum class Opening {
    // The handle has the old layout, and its descriptor is used as given.
    kAsGiven,
    // The driver fetches the descriptor from the process in the handle, unless that is 0.
    kByProcess,
    // It does so, through a cache that nothing leaves, unless the descriptor's two copies differ.
    kByProcessIfUnchanged,
    // It duplicates an NT handle from the exporter, and only shareable memory has one.
    kByNtHandle,
};

struct Release {
    std::string_view name;
    Opening opening;
    bool closes_imported_descriptor;
};

inline constexpr Release kReleases[] = {{"old", Opening::kAsGiven, false},
                                        {"26.09", Opening::kByProcess, false},
                                        {"26.14", Opening::kByProcess, true},
                                        {"26.18", Opening::kByProcessIfUnchanged, true},
                                        // On Linux, this is WSL2.
                                        {"windows", Opening::kByNtHandle, false}};

inline const Release& release() {
    static const Release& chosen = *[] {
        const char* name = std::getenv("TEST_ZE_RELEASE");
#ifdef _WIN32
        name = name != nullptr ? name : "windows";
#else
        name = name != nullptr ? name : "26.18";
#endif
        for (const Release& known : kReleases) {
            if (known.name == name) {
                return &known;
            }
        }
        std::abort();
    }();
    return chosen;
}

inline bool has_nt_handles() {
    return release().opening == Opening::kByNtHandle;
}

} // namespace ze_driver
