// A libtorch_cuda.so with only the functions that libumf_torch.so looks for.
#pragma once

#include <functional>

struct CUstream_st;

struct FakeTorchHooks {
    std::function<void(void*, CUstream_st*)> record_stream;
    std::function<void()> empty_cache;
    CUstream_st* current_stream = nullptr;
};

/// As torch.cuda.memory.change_current_allocator(). Gives the hooks that the plug-in will set.
extern "C" FakeTorchHooks* fake_torch_take_plug_in();
