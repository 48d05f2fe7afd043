#pragma once

#include "utils/compiler.hpp"

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <string_view>

namespace umf {

// Terminated text of at most kCapacity characters, held in place. What does not fit is cut.
template <size_t kCapacity>
class Text {
public:
    constexpr Text() = default;
    constexpr explicit Text(std::string_view text) { assign(text); }

    // False if the text was cut.
    constexpr bool assign(std::string_view text) {
        length_ = std::min(text.size(), kCapacity);
        std::copy_n(text.data(), length_, characters_);
        characters_[length_] = '\0';
        return length_ == text.size();
    }

    void cut_to(size_t length) { characters_[length_ = std::min(length, length_)] = '\0'; }

    UMF_PRINTF(2) bool append(const char* format, ...) {
        va_list arguments;
        va_start(arguments, format);
        const bool fitted = append_list(format, arguments);
        va_end(arguments);
        return fitted;
    }

    bool append_list(const char* format, va_list arguments) {
        const size_t room = kCapacity - length_;
        const int wanted = std::vsnprintf(characters_ + length_, room + 1, format, arguments);
        const auto added = static_cast<size_t>(std::max(wanted, 0));
        length_ += std::min(added, room);
        return added <= room;
    }

    const char* c_str() const { return characters_; }
    std::string_view view() const { return {characters_, length_}; }
    size_t size() const { return length_; }
    bool empty() const { return length_ == 0; }

private:
    size_t length_ = 0;
    char characters_[kCapacity + 1] = {};
};

// string_view's own starts_with, ends_with, substr and at call into libstdc++ unless the optimiser
// removes their range check, so an unoptimised build that uses them does not link.
constexpr bool starts_with(std::string_view text, std::string_view prefix) {
    return std::string_view(text.data(), std::min(text.size(), prefix.size())) == prefix;
}

// False, with the text unchanged, if it starts otherwise.
constexpr bool take_prefix(std::string_view& text, std::string_view prefix) {
    const bool found = starts_with(text, prefix);
    if (found) {
        text.remove_prefix(prefix.size());
    }
    return found;
}

// The name of a pool or provider.
using Name = Text<63>;

} // namespace umf
