// The setters are found by their mangled names, which spell out their parameter types, so that one
// build of this library serves every PyTorch release and needs none of its headers.
#include "torch_hooks.hpp"

#include <dlfcn.h>

#include <memory>
#include <stdexcept>
#include <string>

namespace umf::torch {
namespace {

template <class Function>
Function* find(void* library, const std::string& name) {
    const std::string symbol = "_ZN5torch4cuda22CUDAPluggableAllocator" + name;
    void* address = dlsym(library, symbol.c_str());
    if (address == nullptr) {
        throw std::runtime_error("libumf_torch can't follow Tensor.record_stream() in this "
                                 "PyTorch, which lacks " +
                                 symbol);
    }
    return reinterpret_cast<Function*>(address);
}

} // namespace

void install_hooks(RecordStream record_stream, EmptyCache empty_cache) {
    void* library = dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) {
        return;
    }
    // There is none when we only back a torch.cuda.MemPool, whose streams PyTorch tracks itself.
    const auto plug_in = find<std::shared_ptr<void>()>(library, "19getCurrentAllocatorEv")();
    if (!plug_in) {
        return;
    }
    const std::string member = "22CUDAPluggableAllocator";
    auto* set_record_stream = find<void(void*, RecordStream)>(
        library, member + "20set_record_stream_fnESt8functionIFvPvP11CUstream_stEE");
    auto* set_reset =
        find<void(void*, EmptyCache)>(library, member + "12set_reset_fnESt8functionIFvvEE");
    set_record_stream(plug_in.get(), std::move(record_stream));
    set_reset(plug_in.get(), std::move(empty_cache));
}

} // namespace umf::torch
