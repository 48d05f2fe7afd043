// Every form of new and delete that the header defines, in a program linked to the proxy library.
#include <umf/memory_pool.h>
#include <umf/proxy_lib_new_delete.h>

#include <cstdint>
#include <cstdio>

namespace {

constexpr size_t kSize = 100;
constexpr std::align_val_t kAlignment{8192};
int failures = 0;

void require(bool holds, const char* what) {
    if (!holds) {
        std::fprintf(stderr, "failed: %s\n", what);
        ++failures;
    }
}

bool is_live(uintptr_t address) {
    const auto* block = reinterpret_cast<void*>(address); // NOLINT(performance-no-int-to-ptr)
    umf_memory_pool_handle_t pool = nullptr;
    size_t size = 0;
    return umfPoolByPtr(block, &pool) == UMF_RESULT_SUCCESS &&
           umfPoolMallocUsableSize(pool, block, &size) == UMF_RESULT_SUCCESS;
}

void check(void* block, size_t alignment, void (*release)(void*)) {
    const volatile auto address = reinterpret_cast<uintptr_t>(block);
    require(address % alignment == 0, "alignment");
    require(is_live(address), "new gives a block of the pool");
    release(block);
    require(!is_live(address), "delete frees it");
}

} // namespace

int main() {
    using std::nothrow;
    check(operator new(0), 8, [](void* p) { operator delete(p); });
    check(operator new[](kSize), 16, [](void* p) { operator delete[](p); });
    check(operator new(kSize), 16, [](void* p) { operator delete(p, kSize); });
    check(operator new[](kSize), 16, [](void* p) { operator delete[](p, kSize); });
    check(operator new(kSize, nothrow), 16, [](void* p) { operator delete(p, nothrow); });
    check(operator new[](kSize, nothrow), 16, [](void* p) { operator delete[](p, nothrow); });
    check(operator new(kSize, kAlignment), 8192, [](void* p) { operator delete(p, kAlignment); });
    check(operator new[](kSize, kAlignment), 8192,
          [](void* p) { operator delete[](p, kSize, kAlignment); });
    check(operator new[](kSize, kAlignment, nothrow), 8192,
          [](void* p) { operator delete[](p, kAlignment, nothrow); });

    const volatile size_t too_much = SIZE_MAX - 1;
    void* refused = operator new(too_much, kAlignment, nothrow);
    require(refused == nullptr, "nothrow gives NULL");
    operator delete(refused, kAlignment);
    static bool handled = false;
    std::set_new_handler([] {
        handled = true;
        std::set_new_handler(nullptr);
    });
    try {
        operator delete(operator new(too_much));
        require(false, "new throws");
    } catch (const std::bad_alloc&) {
        require(handled, "the new-handler runs first");
    }
    return failures;
}
