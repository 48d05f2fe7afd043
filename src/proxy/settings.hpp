// What UMF_PROXY says.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace umf::proxy {

struct Settings {
    // Where several are given, the latest in this order wins.
    enum class Pages { Private, Named, Anonymous };

    // Plain memory, unless it has a node or a folder.
    struct Tier {
        std::optional<unsigned> node;
        std::string_view folder;
        std::optional<size_t> limit;
    };

    static constexpr size_t kMostTiers = 8;

    Tier tiers[kMostTiers];
    size_t tier_count = 0;
    Pages pages = Pages::Private;
    size_t threshold = 0;
};

// Ends the process if the threshold or a tier is unusable, and warns of all else that it can't use.
Settings read_settings(std::string_view text);

} // namespace umf::proxy
