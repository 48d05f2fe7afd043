#pragma once

#include <functional>
#include <optional>

struct CUstream_st;

namespace umf::torch {

using RecordStream = std::function<void(void*, CUstream_st*)>;
using EmptyCache = std::function<void()>;

// The calling thread's, on a device.
using CurrentStream = std::function<std::optional<CUstream_st*>(int)>;

// Has PyTorch pass on Tensor.record_stream() and torch.cuda.empty_cache(), which it otherwise
// drops in silence for a plug-in. Throws if PyTorch is in the process but lacks the means.
// The result is empty unless we are PyTorch's allocator.
CurrentStream install_hooks(RecordStream record_stream, EmptyCache empty_cache);

} // namespace umf::torch
