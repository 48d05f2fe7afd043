// A stand-in for the CUDA driver, with two devices. One lock guards all of its state. Streams are
// queues of steps, which run inside later driver calls, so there is no thread.
#pragma once

#include "core/memory.hpp"
#include "core/object_ledger.hpp"

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <functional>
#include <mutex>
#include <vector>

struct CUctx_st {
    CUdevice device;
    int references;
    bool reaches_peer = false;
};

namespace test_driver {

constexpr int kDeviceCount = 2;
constexpr size_t kPageBytes = size_t{2} << 20;

// One piece of queued work. It returns false while it is blocked, and is then tried again.
using Step = std::function<bool()>;

// Captured work. Its executable forms and their launches share it.
struct Graph {
    Graph();
    CUgraph handle() { return reinterpret_cast<CUgraph>(this); }

    cuuint64_t capture_id;
    std::vector<Step> steps;
    std::vector<std::shared_ptr<void>> user_objects;
};

// State that is never destroyed, because exit handlers still call the driver.
template <class T>
T& lasting() {
    static T* const instance = new T;
    return *instance;
}

inline std::byte* host_form(CUdeviceptr address) {
    return reinterpret_cast<std::byte*>(address); // NOLINT(performance-no-int-to-ptr)
}

inline CUdeviceptr device_form(const void* address) {
    return reinterpret_cast<CUdeviceptr>(address);
}

inline bool is_device(CUdevice device) {
    return device >= 0 && device < kDeviceCount;
}

// The functions below need the lock, which `entry` takes.
bool is_initialised();
CUcontext current_context();
CUcontext primary_context(CUdevice device);
void run_ready_steps();
// Inside a step, the device that runs it.
CUdevice running_device();
CUresult device_of_stream(CUstream stream, CUdevice& device);
int device_attribute(CUdevice device, CUdevice_attribute attribute);
CUresult enqueue(CUstream stream, Step step);
// Until cuGraphDestroy.
CUgraph keep_graph(const std::shared_ptr<Graph>& graph);
// Both drop the lock while they wait.
CUresult finish_stream(CUstream stream);
CUresult finish_context(CUcontext context);
// The wait inside a free, which passes over streams under capture.
void finish_queued_work(CUcontext context);
// The answer to a call that is unsafe while this thread's capture mode sees a capture.
CUresult check_no_capture();

// A share of one device's capacity.
class Charge {
public:
    Charge(CUdevice device, size_t bytes) : device_(device), bytes_(bytes) {
        used(device) += bytes;
    }
    ~Charge() { used(device_) -= bytes_; }
    Charge(const Charge&) = delete;
    Charge& operator=(const Charge&) = delete;

    static size_t& used(CUdevice device);
    static inline size_t capacity = size_t{2} << 30;
    static bool fits(CUdevice device, size_t bytes) { return bytes <= capacity - used(device); }

private:
    CUdevice device_;
    size_t bytes_;
};

// The device that a page of the virtual-memory calls lies on, or -1.
CUdevice device_of_page(CUdeviceptr address);
bool is_rdma_page(CUdeviceptr address);
// The device of memory from cuMemAlloc, or -1.
CUdevice device_of_allocation(CUdeviceptr address);
// Whether cuMemSetAccess has opened every such page of a range to a device.
bool pages_admit(CUdevice device, CUdeviceptr address, size_t size);
// Whether a device's kernels may touch a range. If not, records the misuse.
bool check_access(CUdevice device, CUdeviceptr address, size_t size);

template <class Body>
CUresult entry(const char* name, Body body) {
    if (const int planned = enter(name)) {
        return static_cast<CUresult>(planned);
    }
    const std::lock_guard lock(lasting<std::mutex>());
    if (!is_initialised()) {
        return CUDA_ERROR_NOT_INITIALIZED;
    }
    run_ready_steps();
    return body();
}

// For the calls that need a current context.
template <class Body>
CUresult context_entry(const char* name, Body body) {
    return entry(name, [&] { return current_context() ? body() : CUDA_ERROR_INVALID_CONTEXT; });
}

// Records a misuse and passes its result on.
inline CUresult forbidden(const char* what, CUresult result = CUDA_ERROR_INVALID_VALUE) {
    misuse(what);
    return result;
}

} // namespace test_driver
