#pragma once

#include <atomic>
#include <cstddef>

namespace umf {

inline void raise_to(std::atomic<size_t>& peak, size_t value) {
    size_t seen = peak.load();
    while (value > seen && !peak.compare_exchange_weak(seen, value)) {
    }
}

} // namespace umf
