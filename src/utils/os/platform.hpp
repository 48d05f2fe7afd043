#pragma once

namespace umf::os {

// For the few names and defaults that differ by platform.
#ifdef _WIN32
inline constexpr bool kIsWindows = true;
#else
inline constexpr bool kIsWindows = false;
#endif

} // namespace umf::os
