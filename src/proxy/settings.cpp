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
                   "page.disposition=shared-shm and size.threshold=SIZE",
                   escaped<100>(part).c_str());
    say("UMF_PROXY: ", warning.c_str());
}

size_t threshold_from(string_view value) {
    size_t threshold = 0;
    if (umfxParseSize(escaped<100>(value).c_str(), &threshold) != UMF_RESULT_SUCCESS) {
        give_up("UMF_PROXY has no usable size.threshold: ", umfxLastErrorText());
    }
    return threshold;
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
            settings.threshold = threshold_from(take_value(text));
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
