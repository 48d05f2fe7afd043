#pragma once

#include "utils/text.hpp"

namespace umf {

// Users' text for a line of output: every byte outside printable ASCII becomes \xNN. What does
// not fit is cut, and ends in dots.
template <size_t kCapacity>
Text<kCapacity> escaped(std::string_view text) {
    Text<kCapacity> result;
    for (const char character : text) {
        const auto byte = static_cast<unsigned char>(character);
        if (!(byte >= ' ' && byte <= '~' ? result.append("%c", byte)
                                         : result.append("\\x%02x", byte))) {
            result.cut_to(kCapacity - 3);
            result.append("...");
            break;
        }
    }
    return result;
}

} // namespace umf
