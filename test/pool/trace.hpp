// Sequences of GPU allocations, recorded or made up.
#pragma once

#include "../../bench/traces/trace.hpp"

#include <cstdint>

namespace umf::test {

using traces::Trace;

Trace read_trace(const std::string& path);

/// Training steps of a transformer with Adam, on batches of varying length. The seed picks the
/// model's shape too.
Trace training_trace(uint64_t seed);

/// Batches of generation by a transformer whose key and value caches grow by concatenation.
Trace inference_trace(uint64_t seed);

} // namespace umf::test
