#include "proxy/next.hpp"

#include "proxy/heap.hpp"

#include <dlfcn.h>

namespace umf::proxy::next {

// From glibc 2.34 on, a lookup that succeeds allocates nothing.
void* find(const char* name) {
    void* address = dlsym(RTLD_NEXT, name);
    if (address == nullptr) {
        give_up("this library must come before the C library, but nothing after it has ", name);
    }
    return address;
}

void find_all() {
    malloc.get();
    calloc.get();
    realloc.get();
    memalign.get();
    free.get();
    usable_size.get();
}

} // namespace umf::proxy::next
