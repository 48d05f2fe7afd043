#include "proxy/settings.hpp"

#include "proxy/heap.hpp"
#include "utils/escape.hpp"
#include "utils/setting_text.hpp"

#include <umf/ext/error.h>
#include <umf/ext/size.h>

namespace umf::proxy {
namespace {

using std::string_view;

constexpr string_view kDisposition = "page.disposition";
constexpr string_view kThreshold = "size.threshold";
constexpr string_view kTier = "tier";

bool is_in_word(char character) {
    const char letter = lower_case(character);
    return is_digit(letter) || (letter >= 'a' && letter <= 'z') || contains("._-", letter);
}

size_t leading(string_view text, bool in_word) {
    const auto* end = std::find_if(
        text.begin(), text.end(), [&](char character) { return is_in_word(character) != in_word; });
    return static_cast<size_t>(end - text.begin());
}

// Anything that is not part of a word separates, quotes included.
string_view without_separators(string_view text) {
    take(text, leading(text, false));
    while (!text.empty() && (!is_in_word(text.back()) || text.back() == '.')) {
        text.remove_suffix(1);
    }
    return text;
}

// Takes what comes before the next name: one of ours, or any word that an = follows.
string_view take_value(string_view& text) {
    string_view rest = text;
    for (bool after_word = true; !rest.empty() && !contains(";\n", rest.front());
         after_word = is_in_word(take(rest, 1).front())) {
        string_view ahead = rest;
        if (take_word_prefix(ahead, kDisposition) || take_word_prefix(ahead, kThreshold) ||
            (!after_word && !take(ahead, leading(ahead, true)).empty() &&
             contains(take(ahead, leading(ahead, false)), '='))) {
            break;
        }
    }
    return without_separators(take(text, text.size() - rest.size()));
}

void warn(string_view part) {
    Text<300> warning;
    warning.append("\"%s\" is ignored; there are page.disposition=shared-fd, "
                   "page.disposition=shared-shm, size.threshold=SIZE and tier=PLACE:SIZE",
                   escaped<100>(part).c_str());
    say("UMF_PROXY: ", warning.c_str());
}

size_t size_from(string_view value, const char* complaint) {
    size_t size = 0;
    if (umfxParseSize(escaped<100>(value).c_str(), &size) != UMF_RESULT_SUCCESS) {
        give_up(complaint, umfxLastErrorText());
    }
    return size;
}

string_view without(string_view text, string_view ends) {
    while (!text.empty() && contains(ends, text.front())) {
        text.remove_prefix(1);
    }
    while (!text.empty() && contains(ends, text.back())) {
        text.remove_suffix(1);
    }
    return text;
}

// Takes `tier=` or `tiers=`.
bool take_tier_name(string_view& text) {
    string_view rest = text;
    if (!take_word_prefix(rest, kTier)) {
        return false;
    }
    take_word_prefix(rest, "s");
    take(rest, rest.find_first_not_of(" \t\"'"));
    const bool found = take_prefix(rest, "=");
    text = found ? rest : text;
    return found;
}

// A path may hold most separators, so this ends only at a semicolon, a line end or our next name.
string_view take_tier_value(string_view& text) {
    constexpr string_view kSeparators = ", \t\r\"'";
    string_view rest = text;
    for (bool after_separator = false; !rest.empty() && !contains(";\n", rest.front());
         after_separator = contains(kSeparators, take(rest, 1).front())) {
        string_view ahead = rest;
        if (after_separator && (take_tier_name(ahead) || take_word_prefix(ahead, kDisposition) ||
                                take_word_prefix(ahead, kThreshold))) {
            break;
        }
    }
    return without(take(text, text.size() - rest.size()), kSeparators);
}

Settings::Tier tier_from(string_view value) {
    constexpr string_view kBlanks = " \t\"'";
    constexpr size_t kMostNodeDigits = 5;
    Settings::Tier tier;
    string_view place = value;
    if (const size_t colon = value.rfind(':');
        colon != string_view::npos && value.find('/', colon) == string_view::npos) {
        string_view limit = value;
        place = without(take(limit, colon), kBlanks);
        take(limit, 1);
        tier.limit =
            size_from(without(limit, kBlanks), "UMF_PROXY has a tier with no usable size: ");
    }
    string_view number = place;
    if (place.starts_with('/') || place.starts_with('.')) {
        tier.folder = place;
    } else if (take_word_prefix(number, "node") && !number.empty() &&
               number.size() <= kMostNodeDigits &&
               std::all_of(number.begin(), number.end(), is_digit)) {
        tier.node = 0;
        for (const char digit : number) {
            tier.node = *tier.node * 10 + static_cast<unsigned>(digit - '0');
        }
    } else if (!same_word(place, "memory")) {
        give_up(
            "UMF_PROXY: a tier is memory, nodeN or a folder's path, with or without :SIZE; not ",
            escaped<100>(value).c_str());
    }
    return tier;
}

Settings::Pages pages_from(string_view value) {
    const string_view word = take(value, leading(value, true));
    if (!value.empty()) {
        warn(without_separators(value));
    }
    if (same_word(word, "shared-fd")) {
        return Settings::Pages::Anonymous;
    }
    if (same_word(word, "shared-shm")) {
        return Settings::Pages::Named;
    }
    if (!same_word(word, "private")) {
        warn(word.empty() ? kDisposition : word);
    }
    return Settings::Pages::Private;
}

} // namespace

Settings read_settings(string_view text) {
    Settings settings;
    while (take(text, leading(text, false)), !text.empty()) {
        const char* start = text.data();
        if (take_word_prefix(text, kThreshold)) {
            settings.threshold =
                size_from(take_value(text), "UMF_PROXY has no usable size.threshold: ");
        } else if (take_tier_name(text)) {
            if (settings.tier_count == Settings::kMostTiers) {
                give_up("UMF_PROXY has more than 8 tiers");
            }
            settings.tiers[settings.tier_count++] = tier_from(take_tier_value(text));
        } else if (take_word_prefix(text, kDisposition)) {
            settings.pages = std::max(settings.pages, pages_from(take_value(text)));
        } else {
            take_value(text);
            warn(without_separators({start, static_cast<size_t>(text.data() - start)}));
        }
    }
    return settings;
}

} // namespace umf::proxy
