// The functions are found by their mangled names, which spell out their parameter types, so that
// one build of this library serves every PyTorch release and needs none of its headers.
#include "torch_hooks.hpp"

#include "thread_end.hpp"

#include <dlfcn.h>

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>

namespace umf::torch {
namespace {

// c10::cuda::CUDAStream is passed as this is.
struct Stream {
    int64_t device;
    int64_t id;
};

template <class Function>
Function* find(void* library, const std::string& symbol) {
    void* address = dlsym(library, symbol.c_str());
    if (address == nullptr) {
        throw std::runtime_error(
            "libumf_torch can't follow the streams of this PyTorch, which lacks " + symbol);
    }
    return reinterpret_cast<Function*>(address);
}

} // namespace

CurrentStream install_hooks(RecordStream record_stream, EmptyCache empty_cache) {
    void* library = dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) {
        return {};
    }
    const std::string space = "_ZN5torch4cuda22CUDAPluggableAllocator";
    // There is none when we only back a torch.cuda.MemPool, whose streams PyTorch tracks itself.
    const auto plug_in =
        find<std::shared_ptr<void>()>(library, space + "19getCurrentAllocatorEv")();
    if (!plug_in) {
        return {};
    }
    const std::string member = space + "22CUDAPluggableAllocator";
    auto* set_record_stream = find<void(void*, RecordStream)>(
        library, member + "20set_record_stream_fnESt8functionIFvPvP11CUstream_stEE");
    auto* set_reset =
        find<void(void*, EmptyCache)>(library, member + "12set_reset_fnESt8functionIFvvEE");
    auto* current = find<Stream(int8_t)>(library, "_ZN3c104cuda20getCurrentCUDAStreamEa");
    auto* handle_of =
        find<CUstream_st*(const Stream*)>(library, "_ZNK3c104cuda10CUDAStream6streamEv");
    set_record_stream(plug_in.get(), std::move(record_stream));
    set_reset(plug_in.get(), std::move(empty_cache));
    return [=](int device) {
        return unless_thread_has_ended([&] {
            const Stream stream = current(static_cast<int8_t>(device));
            return handle_of(&stream);
        });
    };
}

} // namespace umf::torch
