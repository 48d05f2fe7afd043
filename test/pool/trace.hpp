// Sequences of GPU allocations, recorded or made up.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace umf::test {

struct Trace {
    struct Event {
        size_t id;
        /// 0 for a free.
        size_t size;
    };

    std::vector<Event> events;
    size_t requests = 0;
    size_t peak_bytes = 0;
};

/// Lines of `a ID BYTES` and `f ID`.
Trace read_trace(const std::string& path);

/// Training steps of a transformer with Adam, on batches of varying length. The seed picks the
/// model's shape too.
Trace training_trace(uint64_t seed);

/// Batches of generation by a transformer whose key and value caches grow by concatenation.
Trace inference_trace(uint64_t seed);

} // namespace umf::test
