// Loading hwloc, and those of its calls that can fail, count among the calls of injection.hpp.
#pragma once

namespace umf::test::injection {

/// hwloc's topologies and bitmaps that the library has made and not destroyed.
int live_hwloc_objects();

} // namespace umf::test::injection
