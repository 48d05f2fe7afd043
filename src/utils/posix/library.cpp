#include "utils/os/library.hpp"

#include "utils/text.hpp"

#include <climits>
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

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

Result<Library> Library::load_bundled(const char* name) {
    static constinit char own_address = 0;
    Dl_info info{};
    void* self = nullptr;
    char folder[PATH_MAX] = {};
    // A program that has us linked in has no name in its link map, and no known origin.
    if (dladdr1(&own_address, &info, &self, RTLD_DL_LINKMAP) != 0 &&
        *static_cast<link_map*>(self)->l_name != '\0' &&
        dlinfo(self, RTLD_DI_ORIGIN, folder) == 0) {
        Text<PATH_MAX> path;
        path.append("%s/umf/%s", folder, name);
        if (access(path.c_str(), F_OK) == 0) {
            return load(path.c_str());
        }
    }
    return load(name);
}

void* Library::symbol(const char* name) const {
    return dlsym(native_, name);
}

} // namespace umf::os
