// MinGW's C++ runtime would supply this, and we do not link it. It has a file to itself so that a
// program that links the static library and that runtime takes only one of the two.
#if defined(__MINGW32__)
#include <cstdlib>

extern "C" void __cxa_pure_virtual() {
    std::abort();
}
#endif
