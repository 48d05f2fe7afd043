// Memory for the library's own bookkeeping. It never comes from malloc, which may be us.
#pragma once

#include "utils/result.hpp"

#include <cstddef>
#include <memory>
#include <new>

namespace umf::metadata {

// Not zeroed. Aligned to 16 bytes, or to a cache line if `size` is a multiple of one. After a
// failure it gives NULL, and the last-error text is set. Blocks of up to kLargestPooled bytes
// stay readable after release, which optimistic readers rely on.
void* allocate(size_t size);
void release(void* memory, size_t size);

inline constexpr size_t kLargestPooled = size_t{32} * 1024;

// The base of everything that `new` and `delete` are used on. `new` gives NULL on failure.
struct Object {
    // NOLINTNEXTLINE(misc-new-delete-overloads): the sized delete below is its match.
    static void* operator new(size_t size) noexcept { return allocate(size); }
    static void* operator new(size_t /*size*/, void* place) noexcept { return place; }
    static void operator delete(void* memory, size_t size) { release(memory, size); }
};

} // namespace umf::metadata

namespace umf {

template <class T>
using Owned = std::unique_ptr<T>;

template <class T, class... Arguments>
requires std::is_base_of_v<metadata::Object, T> Result<Owned<T>> make(Arguments&&... arguments) {
    Owned<T> object(new T(std::forward<Arguments>(arguments)...));
    if (!object) {
        return kOutOfMemory;
    }
    return object;
}

} // namespace umf
