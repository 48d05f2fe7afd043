// The GPU drivers, loaded on first use. Call them only in a child process, whose end releases the
// contexts that they make.
#pragma once

#include "memory.hpp"

#include <vector>

namespace umf::tool {

struct Gpu {
    std::string name;
    uint64_t bytes = 0;
};

// A way to share the first GPU's memory.
struct GpuRoute {
    const char* name;
    const char* description;
    Memory (*make_memory)();
};

struct GpuApi {
    const char* name;
    std::string library;
    // NULL if it was left out of this build.
    std::vector<Gpu> (*list)() = nullptr;
    std::vector<GpuRoute> routes = {};
};

std::vector<GpuApi> gpu_apis();
GpuApi cuda_api();
GpuApi level_zero_api();

std::string level_zero_library();
inline constexpr const char* kCudaLibrary = "libcuda.so.1";

// These throw the loader's reason.
void* load_library(const std::string& name);
void* find_function(const std::string& library, const char* name);

void check_driver(const char* function, unsigned result);

// Calls a driver's function, and throws unless it gives 0.
template <class Function, class... Arguments>
void call_driver(const std::string& library, const char* name, Arguments... arguments) {
    const auto result = reinterpret_cast<Function*>(find_function(library, name))(arguments...);
    check_driver(name, static_cast<unsigned>(result));
}

// A driver's header may rename the function, so its name is expanded before it is quoted.
#define UMF_TOOL_QUOTE(name) #name
#define UMF_TOOL_CALL(library, function, ...)                                                      \
    call_driver<decltype(function)>(library, UMF_TOOL_QUOTE(function), __VA_ARGS__)

} // namespace umf::tool
