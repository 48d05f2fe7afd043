/** @file
 *  A view of typed elements, for C++17. In C++20 it converts to `std::span`. */
#ifndef UMFX_CPP_SPAN_HPP
#define UMFX_CPP_SPAN_HPP

#include <cstddef>
#include <string_view> // The lightest header that declares enable_borrowed_range.

namespace umfx {

/** Elements that something else owns.
 *  @tparam T their type */
template <class T>
class span {
public:
    /** Has no elements. */
    constexpr span() noexcept = default;
    /** @param first the first element
     *  @param count their number */
    constexpr span(T* first, std::size_t count) noexcept : first_(first), count_(count) {}

    /** @return the first element */
    constexpr T* data() const noexcept { return first_; }
    /** @return their number */
    constexpr std::size_t size() const noexcept { return count_; }
    /** @return whether there are none */
    constexpr bool empty() const noexcept { return count_ == 0; }
    /** @return the first element */
    constexpr T* begin() const noexcept { return first_; }
    /** @return the place after the last */
    constexpr T* end() const noexcept { return first_ + count_; }
    /** @param index less than size()
     *  @return that element */
    constexpr T& operator[](std::size_t index) const noexcept { return first_[index]; }

private:
    T* first_ = nullptr;
    std::size_t count_ = 0;
};

} // namespace umfx

/// @cond
#ifdef __cpp_lib_ranges
template <class T>
inline constexpr bool std::ranges::enable_borrowed_range<umfx::span<T>> = true;
#endif
/// @endcond

#endif
