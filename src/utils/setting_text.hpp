// Settings as people type them: with any blanks, quotes and letter case.
#pragma once

#include "utils/result.hpp"
#include "utils/text.hpp"

namespace umf {

// Not the C library's, whose answer depends on the program's locale.
constexpr char lower_case(char letter) {
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

constexpr bool is_digit(char character) {
    return character >= '0' && character <= '9';
}

constexpr bool contains(std::string_view text, char character) {
    return text.find(character) != std::string_view::npos;
}

// Equal but for letter case.
constexpr bool same_word(std::string_view one, std::string_view other) {
    return std::equal(one.begin(), one.end(), other.begin(), other.end(),
                      [](char left, char right) { return lower_case(left) == lower_case(right); });
}

// Takes the first `length` characters, or all if there are fewer.
constexpr std::string_view take(std::string_view& text, size_t length) {
    const std::string_view taken(text.data(), std::min(length, text.size()));
    text.remove_prefix(taken.size());
    return taken;
}

// As take_prefix, in any letter case.
constexpr bool take_word_prefix(std::string_view& text, std::string_view prefix) {
    std::string_view rest = text;
    const bool found = same_word(take(rest, prefix.size()), prefix);
    text = found ? rest : text;
    return found;
}

// Without the blanks, line ends and byte order marks at its ends.
std::string_view trimmed(std::string_view text);

// Trimmed, and then without a pair of quotes around it.
std::string_view unquoted(std::string_view text);

// Without any blanks and quotes at its ends, paired or not.
std::string_view bare_name(std::string_view text);

// Takes what comes before the first of `ends` that is not inside a quoted value.
std::string_view take_entry(std::string_view& text, std::string_view ends);

// Splits the entries of one text, in order. Quotes may enclose a name, a value, an entry or
// several entries.
class EntrySplitter {
public:
    struct Parts {
        // May still have blanks and quotes.
        std::string_view name;
        std::string_view value;
        // NULL, or why the value is not whole.
        const char* fault = nullptr;
        bool quoted = false;
    };

    Parts split(std::string_view entry, char assignment);

private:
    // What will end the quotation that encloses the present entry.
    std::string_view awaited_;
};

// The one reader of sizes: 4096, 0x1000, 64MiB, 16 MB, 1.5G. A part of a byte is dropped.
Result<size_t> parse_size(std::string_view text);

Result<bool> parse_switch(std::string_view text);

// A variable's value, unquoted. Empty if it is unset.
std::string_view environment_setting(const char* variable);

// `otherwise` if the variable is unset or, after a warning, unusable.
bool environment_switch(const char* variable, bool otherwise);

// Answers what a user typed, whatever the log's level, and on standard error if there is no log.
void warn_unusable(const char* origin, std::string_view entry, const char* reason);

} // namespace umf
