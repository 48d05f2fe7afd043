#include "gpus.hpp"

#include <dlfcn.h>
#include <sstream>

namespace umf::tool {

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread loads libraries or sets variables.
void* load_library(const std::string& name) {
    void* library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) {
        throw std::runtime_error(dlerror());
    }
    return library;
}

std::string level_zero_library() {
    const char* chosen = std::getenv("UMF_ZE_LOADER_LIB_NAME");
    return chosen != nullptr && *chosen != '\0' ? chosen : "libze_loader.so.1";
}
// NOLINTEND(concurrency-mt-unsafe)

void* find_function(const std::string& library, const char* name) {
    void* function = dlsym(load_library(library), name);
    if (function == nullptr) {
        throw std::runtime_error(library + " lacks " + name);
    }
    return function;
}

void check_driver(const char* function, unsigned result) {
    if (result != 0) {
        std::ostringstream text;
        text << function << " failed with code " << result << " (0x" << std::hex << result << ")";
        throw std::runtime_error(text.str());
    }
}

#ifndef UMF_TOOL_WITH_CUDA
GpuApi cuda_api() {
    return {"CUDA", kCudaLibrary};
}
#endif

#ifndef UMF_TOOL_WITH_LEVEL_ZERO
GpuApi level_zero_api() {
    return {"Level Zero", level_zero_library()};
}
#endif

std::vector<GpuApi> gpu_apis() {
    return {cuda_api(), level_zero_api()};
}

} // namespace umf::tool
