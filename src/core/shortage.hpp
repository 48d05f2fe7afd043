#pragma once

#include "utils/compiler.hpp"

#include <atomic>
#include <cstdint>

namespace umf {

// That a budget or a provider has refused a request, and has got nothing back since.
class Shortage {
public:
    void begin() { felt_.store(true, std::memory_order_relaxed); }

    void ease() {
        if (felt_.load(std::memory_order_relaxed) && felt_.exchange(false)) [[unlikely]] {
            eased.fetch_add(1);
        }
    }

    // While this stays the same, no provider has gained room by anything that the library did.
    static uint64_t times_eased() { return eased.load(std::memory_order_relaxed); }

private:
    UMF_HIDDEN static constinit inline std::atomic<uint64_t> eased{0};

    std::atomic<bool> felt_{false};
};

} // namespace umf
