// What UMF_PROXY says.
#pragma once

#include <cstddef>
#include <string_view>

namespace umf::proxy {

struct Settings {
    // Where several are given, the latest in this order wins.
    enum class Pages { Private, Named, Anonymous };

    Pages pages = Pages::Private;
    size_t threshold = 0;
};

// Ends the process if the threshold is no size, and warns of all else that it can't use.
Settings read_settings(std::string_view text);

} // namespace umf::proxy
