#pragma once

#include <nlohmann/json.hpp>

namespace umf::tool {

using Json = nlohmann::ordered_json;

// ASCII alone, so that it is safe on a terminal. Bytes that are not UTF-8 become U+FFFD.
inline std::string to_text(const Json& document, int indent = 2) {
    return document.dump(indent, ' ', true, Json::error_handler_t::replace);
}

} // namespace umf::tool
