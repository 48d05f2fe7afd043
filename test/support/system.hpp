// What tests need from the operating system, on every platform.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#if defined(__has_feature)
#define UMF_TEST_HAS_FEATURE(name) __has_feature(name)
#else
#define UMF_TEST_HAS_FEATURE(name) 0
#endif

namespace umf::test {

/// Sanitizers are slow, and keep mappings and resident memory of their own.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) ||                               \
    UMF_TEST_HAS_FEATURE(address_sanitizer) || UMF_TEST_HAS_FEATURE(thread_sanitizer)
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

#if defined(__SANITIZE_THREAD__) || UMF_TEST_HAS_FEATURE(thread_sanitizer)
inline constexpr bool kThreadSanitized = true;
#else
inline constexpr bool kThreadSanitized = false;
#endif

#ifdef _WIN32
inline constexpr bool kOnWindows = true;
#else
inline constexpr bool kOnWindows = false;
#endif

enum class Access { kNone, kRead, kReadWrite };

size_t page_size();
uint32_t process_id();
std::string program_path();

/// Fresh zeroed pages, unmapped with their last owner.
std::shared_ptr<void> map_pages(size_t size, Access access);

/// What this process may do at an address; kNone where nothing is mapped.
Access access_at(const void* ptr);

/// A null value removes the variable.
void set_environment(const char* name, const char* value);

/// A symbol of a library that is loaded already, or null.
void* find_symbol(const char* library, const char* name);

struct Resources {
    size_t descriptors = 0; ///< Handles, on Windows.
    size_t mappings = 0;
    size_t resident_bytes = 0;
};

Resources resources_in_use();

/// Passes if `after` exceeds `before` by no more than `slack`. Under a sanitizer, memory is not
/// compared, and mappings only roughly.
testing::AssertionResult stayed_flat(const Resources& before, const Resources& after,
                                     const Resources& slack = {0, 4, size_t{1} << 20});

/// The number of rounds for a long loop: `full`, or a twentieth under a sanitizer or with
/// UMF_TEST_SLOW_MACHINE set, as in an emulator.
size_t rounds(size_t full);

} // namespace umf::test
