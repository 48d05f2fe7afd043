// Short names for result codes, and assertions that show the library's reason for a failure.
#pragma once

#include <gtest/gtest.h>
#include <umf/ext/error.h>

#include <cstddef>
#include <cstdint>
#include <ostream>

inline void PrintTo(umf_result_t result,
                    std::ostream* out) { // NOLINT(readability-identifier-naming)
    *out << umfxResultString(result);
}

namespace umf::test {

inline constexpr umf_result_t kOk = UMF_RESULT_SUCCESS;
inline constexpr umf_result_t kOom = UMF_RESULT_ERROR_OUT_OF_HOST_MEMORY;
inline constexpr umf_result_t kSpecific = UMF_RESULT_ERROR_MEMORY_PROVIDER_SPECIFIC;
inline constexpr umf_result_t kArg = UMF_RESULT_ERROR_INVALID_ARGUMENT;
inline constexpr umf_result_t kAlign = UMF_RESULT_ERROR_INVALID_ALIGNMENT;
inline constexpr umf_result_t kUnsupported = UMF_RESULT_ERROR_NOT_SUPPORTED;
inline constexpr umf_result_t kUser = UMF_RESULT_ERROR_USER_SPECIFIC;
inline constexpr umf_result_t kDependency = UMF_RESULT_ERROR_DEPENDENCY_UNAVAILABLE;
inline constexpr umf_result_t kResources = UMF_RESULT_ERROR_OUT_OF_RESOURCES;
inline constexpr umf_result_t kPath = UMF_RESULT_ERROR_INVALID_CTL_PATH;
inline constexpr umf_result_t kUnknown = UMF_RESULT_ERROR_UNKNOWN;

inline constexpr size_t kKiB = 1024;
inline constexpr size_t kMiB = 1024 * kKiB;
inline constexpr size_t kGiB = 1024 * kMiB;

testing::AssertionResult succeeded(umf_result_t result);

inline uintptr_t address_of(const void* ptr) {
    return reinterpret_cast<uintptr_t>(ptr);
}

inline void* pointer_to(uintptr_t address) {
    return reinterpret_cast<void*>(address); // NOLINT(performance-no-int-to-ptr)
}

inline void* offset_by(const void* ptr, size_t bytes) {
    return pointer_to(address_of(ptr) + bytes);
}

inline size_t round_up(size_t value, size_t multiple) {
    return (value + multiple - 1) / multiple * multiple;
}

} // namespace umf::test

#define EXPECT_OK(call) EXPECT_TRUE(::umf::test::succeeded(call))
#define ASSERT_OK(call) ASSERT_TRUE(::umf::test::succeeded(call))
