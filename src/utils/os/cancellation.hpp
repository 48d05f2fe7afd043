#pragma once

#include "utils/immortal.hpp"

namespace umf::os {

// While one lives, a request to cancel the thread waits. malloc and free are no cancellation
// points, though many of the system calls behind them are.
class [[nodiscard]] NoCancellation : Pinned {
public:
#ifdef _WIN32
    NoCancellation() {} // NOLINT(modernize-use-equals-default): a trivial one counts as unused.
#else
    NoCancellation();
    ~NoCancellation();

private:
    int previous_ = 0;
#endif
};

} // namespace umf::os
