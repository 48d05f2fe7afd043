// CUDA for the tests, on whichever libcuda.so.1 the program runs with. Outside a `Current`, a test
// thread has no current context, so the library gets no help from one.
#pragma once

#include "gpu/gpu_rig.hpp"

#include <cuda.h>
#include <umf/ext/cuda.h>

#define EXPECT_CU(call) EXPECT_EQ(call, CUDA_SUCCESS)

namespace umf::test {

inline constexpr size_t kCudaPage = 2 * kMiB;

using CudaParams = Owned<umf_cuda_memory_provider_params_t, umfCUDAMemoryProviderParamsDestroy>;

CUcontext primary_context(int device);
CudaParams make_cuda_params(int device, umf_usm_memory_type_t type);
Provider make_virtual_provider(size_t address_space = 0, int device = 0);
ProviderKind virtual_memory_kind();
size_t mapped_bytes(const Provider& provider);

/// Makes a device's primary context current for its lifetime.
class Current {
public:
    explicit Current(int device = 0);
    ~Current() { EXPECT_CU(cuCtxSetCurrent(previous_)); }
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;

private:
    CUcontext previous_ = nullptr;
};

/// Takes an attribute away from the test driver's device 0 for its lifetime.
class Lacking {
public:
    explicit Lacking(CUdevice_attribute attribute) : attribute_(attribute) { set(0); }
    ~Lacking() { set(-1); }
    Lacking(const Lacking&) = delete;
    Lacking& operator=(const Lacking&) = delete;

private:
    void set(int value) const;

    CUdevice_attribute attribute_;
};

/// Gives the test driver's devices that much memory for its lifetime. Does nothing on a GPU.
class Capacity {
public:
    explicit Capacity(size_t bytes) : previous_(set(bytes)) {}
    ~Capacity() { set(previous_); }
    Capacity(const Capacity&) = delete;
    Capacity& operator=(const Capacity&) = delete;

private:
    static size_t set(size_t bytes);

    size_t previous_;
};

/// A word of host memory that kernels can reach.
class SharedWord {
public:
    SharedWord();
    ~SharedWord();
    SharedWord(const SharedWord&) = delete;
    SharedWord& operator=(const SharedWord&) = delete;

    uint32_t* address() const { return word_; }
    uint32_t get() const { return std::atomic_ref(*word_).load(); }
    void set(uint32_t value) const { std::atomic_ref(*word_).store(value); }

private:
    uint32_t* word_ = nullptr;
};

/// A stream, by default one that does not synchronise with the legacy stream, and the kernels to
/// put into it.
class Stream {
public:
    explicit Stream(int device = 0, unsigned flags = CU_STREAM_NON_BLOCKING);
    ~Stream() { EXPECT_CU(cuStreamDestroy(stream_)); }
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;

    operator CUstream() const { return stream_; }
    void finish() const { EXPECT_CU(cuStreamSynchronize(stream_)); }

    /// Later work waits until the gate is set, or the time is up.
    void stall(const SharedWord& gate,
               std::chrono::nanoseconds limit = std::chrono::seconds(10)) const;
    void fill(void* block, size_t size, uint32_t value) const;
    /// Adds the number of words in the block that differ from the value.
    void count_other(const void* block, size_t size, uint32_t value, const SharedWord& total) const;

private:
    CUstream stream_ = nullptr;
};

} // namespace umf::test
