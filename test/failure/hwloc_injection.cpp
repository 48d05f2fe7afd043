// The library finds hwloc's functions with dlsym, which here gives it wrappers.
#include "hwloc_injection.hpp"

#include "injection.hpp"

#include <string_view>
#include <utility>

namespace umf::test::injection {
namespace {

int live_objects = 0;
bool load_failed = false;

// Each function takes at most six integers or pointers. `kObjects` is how many a success makes.
template <const char* kName, bool kCanFail, long kFailure, int kObjects>
struct Wrapper {
    static long call(long a, long b, long c, long d, long e, long f) {
        if (kCanFail && fails_now(kName)) {
            return kFailure;
        }
        live_objects += kObjects;
        return real(a, b, c, d, e, f);
    }

    static void replace(std::string_view name, void*& address) {
        if (address != nullptr && name == kName) {
            real = reinterpret_cast<decltype(real)>(address);
            address = reinterpret_cast<void*>(&call);
        }
    }

    static inline long (*real)(long, long, long, long, long, long) = nullptr;
};

constexpr char kInit[] = "hwloc_topology_init";
constexpr char kLoad[] = "hwloc_topology_load";
constexpr char kDestroy[] = "hwloc_topology_destroy";
constexpr char kNewBitmap[] = "hwloc_bitmap_alloc";
constexpr char kSetBit[] = "hwloc_bitmap_set";
constexpr char kFreeBitmap[] = "hwloc_bitmap_free";
constexpr char kBind[] = "hwloc_set_area_membind";

} // namespace

int live_hwloc_objects() {
    return live_objects;
}

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

void* __real_dlopen(const char*, int);
void* __wrap_dlopen(const char* name, int flags) {
    load_failed =
        name != nullptr && std::string_view(name).starts_with("libhwloc") && fails_now("dlopen");
    return load_failed ? nullptr : __real_dlopen(name, flags);
}

const char* __real_dlerror();
const char* __wrap_dlerror() {
    return std::exchange(load_failed, false) ? cause() : __real_dlerror();
}

void* __real_dlsym(void*, const char*);
void* __wrap_dlsym(void* library, const char* name) {
    void* address = __real_dlsym(library, name);
    Wrapper<kInit, true, -1, 1>::replace(name, address);
    Wrapper<kLoad, true, -1, 0>::replace(name, address);
    Wrapper<kDestroy, false, 0, -1>::replace(name, address);
    Wrapper<kNewBitmap, true, 0, 1>::replace(name, address);
    Wrapper<kSetBit, true, -1, 0>::replace(name, address);
    Wrapper<kFreeBitmap, false, 0, -1>::replace(name, address);
    Wrapper<kBind, true, -1, 0>::replace(name, address);
    return address;
}
}
// NOLINTEND(bugprone-reserved-identifier)

} // namespace umf::test::injection
