#include "utils/os/library.hpp"

#include <dlfcn.h>

namespace umf::os {

Result<Library> Library::load(const char* name) {
    Library library;
    library.native_ = dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (library.native_ == nullptr) {
        // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps this text per thread.
        return fail(kMissingDependency, "cannot load %s: %s", name, dlerror());
    }
    return library;
}

void* Library::symbol(const char* name) const {
    return dlsym(native_, name);
}

} // namespace umf::os
