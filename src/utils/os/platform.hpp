#pragma once

#ifndef _WIN32
#include <sys/single_threaded.h>
#endif

namespace umf::os {

// For the few names and defaults that differ by platform.
#ifdef _WIN32
inline constexpr bool kIsWindows = true;
#else
inline constexpr bool kIsWindows = false;
#endif

// True only while the calling thread is the process's one thread; false where that is not known.
inline bool is_single_threaded() {
#ifdef _WIN32
    return false;
#else
    return __libc_single_threaded != 0;
#endif
}

} // namespace umf::os
