// Calls that the tests of the built-in providers share.
#pragma once

#include "support/owners.hpp"

#include <string_view>

namespace umf::test {

/// Null after a failure, which fails the test.
inline void* allocate(const Provider& provider, size_t size, size_t alignment = 0) {
    void* ptr = nullptr;
    EXPECT_OK(umfMemoryProviderAlloc(provider.get(), size, alignment, &ptr)) << size << " bytes";
    return ptr;
}

/// What an allocation answers. A success is freed again.
inline umf_result_t try_allocate(const Provider& provider, size_t size, size_t alignment = 0) {
    void* ptr = nullptr;
    const umf_result_t result = umfMemoryProviderAlloc(provider.get(), size, alignment, &ptr);
    EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, size));
    return result;
}

inline void expect_native_error(const Provider& provider, int32_t code, std::string_view text) {
    const char* message = "";
    int32_t actual = 0;
    EXPECT_OK(umfMemoryProviderGetLastNativeError(provider.get(), &message, &actual));
    EXPECT_EQ(actual, code);
    EXPECT_EQ(std::string_view(message).substr(0, text.size()), text);
}

inline std::string name_of(const Provider& provider) {
    const char* name = "";
    EXPECT_OK(umfMemoryProviderGetName(provider.get(), &name));
    return name;
}

} // namespace umf::test
