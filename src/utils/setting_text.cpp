#include "utils/setting_text.hpp"

#include "utils/escape.hpp"
#include "utils/log.hpp"
#include "utils/os/system.hpp"

#include <charconv>

namespace umf {
namespace {

using std::string_view;

// The last three are the no-break spaces and the byte order mark, which joined files have at each
// seam.
constexpr string_view kBlanks[] = {" ",  "\t",       "\r",           "\n",          "\v",
                                   "\f", "\xC2\xA0", "\xE2\x80\xAF", "\xEF\xBB\xBF"};

struct Quotes {
    string_view opening;
    string_view closing;
};

constexpr Quotes kQuotes[] = {
    {"\"", "\""}, {"'", "'"}, {"\xE2\x80\x9C", "\xE2\x80\x9D"}, {"\xE2\x80\x98", "\xE2\x80\x99"}};

bool take_suffix(string_view& text, string_view suffix) {
    const bool found =
        text.size() >= suffix.size() &&
        string_view(text.data() + text.size() - suffix.size(), suffix.size()) == suffix;
    text.remove_suffix(found ? suffix.size() : 0);
    return found;
}

const Quotes* quotes_opened_by(string_view text) {
    const auto* found =
        std::find_if(std::begin(kQuotes), std::end(kQuotes),
                     [&](const Quotes& pair) { return starts_with(text, pair.opening); });
    return found != std::end(kQuotes) ? found : nullptr;
}

// The length of the quotation that starts the text, if the entry ends with it on this line; else 0.
size_t quoted_value_length(string_view text, string_view ends) {
    constexpr size_t kLongestValue = 4200;
    const Quotes* quotes = quotes_opened_by(text);
    if (quotes == nullptr) {
        return 0;
    }
    string_view line = take(text, kLongestValue);
    line = take(line, line.find_first_of("\r\n"));
    const size_t closing = line.find(quotes->closing, quotes->opening.size());
    if (closing == string_view::npos) {
        return 0;
    }
    const size_t length = take(line, closing + quotes->closing.size()).size();
    return bare_name(take(line, line.find_first_of(ends))).empty() ? length : 0;
}

// The bytes that a unit stands for, or 0.
uint64_t factor_of(string_view unit) {
    if (unit.empty() || same_word(unit, "B") || same_word(unit, "byte") ||
        same_word(unit, "bytes")) {
        return 1;
    }
    const size_t letter = string_view("kmgtpe").find(lower_case(take(unit, 1).front()));
    const bool decimal = same_word(unit, "B");
    if (letter == string_view::npos ||
        !(decimal || unit.empty() || same_word(unit, "i") || same_word(unit, "iB"))) {
        return 0;
    }
    uint64_t factor = 1;
    for (size_t power = 0; power <= letter; ++power) {
        factor *= decimal ? 1000 : 1024;
    }
    return factor;
}

// Exact, and below the factor. No step overflows, since ten times the largest factor fits.
uint64_t fraction_of(uint64_t factor, string_view digits) {
    uint64_t part = 0;
    for (; !digits.empty(); digits.remove_suffix(1)) {
        part = (part + factor * static_cast<uint64_t>(digits.back() - '0')) / 10;
    }
    return part;
}

} // namespace

string_view trimmed(string_view text) {
    const auto take_from_ends = [&](string_view blank) {
        return take_prefix(text, blank) || take_suffix(text, blank);
    };
    while (std::any_of(std::begin(kBlanks), std::end(kBlanks), take_from_ends)) {
    }
    return text;
}

string_view unquoted(string_view text) {
    text = trimmed(text);
    const Quotes* quotes = quotes_opened_by(text);
    string_view inside = text;
    return quotes != nullptr && take_prefix(inside, quotes->opening) &&
                   take_suffix(inside, quotes->closing)
               ? inside
               : text;
}

string_view bare_name(string_view text) {
    const auto take_from_ends = [&](const Quotes& pair) {
        return take_prefix(text, pair.opening) || take_suffix(text, pair.closing);
    };
    do {
        text = trimmed(text);
    } while (std::any_of(std::begin(kQuotes), std::end(kQuotes), take_from_ends));
    return text;
}

string_view take_entry(string_view& text, string_view ends) {
    string_view rest = text;
    bool value_may_start = false;
    while (!rest.empty() && !contains(ends, rest.front())) {
        const size_t quoted = value_may_start ? quoted_value_length(rest, ends) : 0;
        const char last = take(rest, std::max<size_t>(quoted, 1)).back();
        value_may_start = contains("=:,", last) || (value_may_start && contains(" \t", last));
    }
    return take(text, text.size() - rest.size());
}

EntrySplitter::Parts EntrySplitter::split(string_view entry, char assignment) {
    const string_view name = trimmed(take(entry, entry.find(assignment)));
    take(entry, 1);
    if (const Quotes* quotes = quotes_opened_by(name);
        quotes != nullptr && name.find(quotes->closing, 1) == string_view::npos) {
        // A quote by itself ends the quotation that is open.
        awaited_ = name == awaited_ ? string_view() : quotes->closing;
    }
    string_view value = trimmed(entry);
    if (string_view shorter = value; !awaited_.empty() && take_suffix(shorter, awaited_) &&
                                     quoted_value_length(value, awaited_) != value.size()) {
        value = trimmed(shorter);
        awaited_ = {};
    }
    Parts parts{.name = name, .value = unquoted(value)};
    parts.quoted = parts.value.size() != value.size();
    if (!parts.quoted && quotes_opened_by(value) != nullptr) {
        parts.fault = "its value does not end with the closing quote";
    }
    return parts;
}

Result<size_t> parse_size(string_view text) {
    text = trimmed(unquoted(text));
    string_view rest = text;
    take_prefix(rest, "+");
    const bool hexadecimal = take_word_prefix(rest, "0x");
    uint64_t whole = 0;
    const auto parsed =
        std::from_chars(rest.data(), rest.data() + rest.size(), whole, hexadecimal ? 16 : 10);
    const string_view digits = take(rest, static_cast<size_t>(parsed.ptr - rest.data()));
    const bool has_point = !hexadecimal && take_prefix(rest, ".");
    const string_view fraction = take(rest, rest.find_first_not_of("0123456789"));
    const uint64_t factor = factor_of(trimmed(rest));
    // Without a unit, 1.000 may mean a thousand.
    if (factor == 0 || (has_point ? fraction.empty() || factor == 1 : digits.empty())) {
        return fail(kInvalidArgument,
                    "\"%s\" is not a size; write it like 4096, 64MiB, 16 MB or 1.5G",
                    escaped<80>(text).c_str());
    }
    const uint64_t part = fraction_of(factor, fraction);
    if (parsed.ec == std::errc::result_out_of_range || whole > (SIZE_MAX - part) / factor) {
        return fail(kInvalidArgument, "%s is out of range", escaped<80>(text).c_str());
    }
    return static_cast<size_t>(whole * factor + part);
}

Result<bool> parse_switch(string_view text) {
    constexpr std::pair<string_view, string_view> kWords[] = {
        {"yes", "no"}, {"y", "n"}, {"1", "0"}, {"true", "false"}, {"on", "off"}};
    text = trimmed(unquoted(text));
    for (const auto& [yes, no] : kWords) {
        if (same_word(text, yes) || same_word(text, no)) {
            return same_word(text, yes);
        }
    }
    return fail(kInvalidArgument, "\"%s\" is none of yes, no, 1, 0, true, false, on and off",
                escaped<80>(text).c_str());
}

string_view environment_setting(const char* variable) {
    const char* text = os::environment(variable);
    return unquoted(text != nullptr ? text : "");
}

bool environment_switch(const char* variable, bool otherwise) {
    const string_view text = environment_setting(variable);
    if (!text.empty() && parse_switch(text).store(&otherwise) != kOk) {
        warn_unusable(variable, text, last_error_text());
    }
    return otherwise;
}

void warn_unusable(const char* origin, string_view entry, const char* reason) {
    log::Site site(log::Level::Warning, "configuration");
    site.even_without_output = true;
    log::write(site, "%s: \"%s\" is ignored: %s", escaped<300>(origin).c_str(),
               escaped<300>(entry).c_str(), escaped<640>(reason).c_str());
}

} // namespace umf
