#include "text.hpp"

#include <algorithm>
#include <array>
#include <cwchar>
#include <fstream>

namespace umf::tool {
namespace {

struct Character {
    size_t bytes = 1;
    // 0 if it can't be shown.
    size_t cells = 0;
};

Character character_at(const std::string& text, size_t at) {
    std::mbstate_t state{};
    wchar_t wide = 0;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): the state is our own.
    const size_t bytes = std::mbrtowc(&wide, &text[at], text.size() - at, &state);
    if (bytes == 0 || bytes > text.size() - at) {
        return {};
    }
    return {bytes, static_cast<size_t>(std::max(wcwidth(wide), 0))};
}

} // namespace

std::string printable(const std::string& text) {
    constexpr const char* kDigits = "0123456789abcdef";
    std::string result;
    for (size_t at = 0; at < text.size();) {
        if (const Character character = character_at(text, at); character.cells != 0) {
            result.append(text, at, character.bytes);
            at += character.bytes;
        } else {
            const auto byte = static_cast<unsigned char>(text[at++]);
            result += {'\\', 'x', kDigits[byte / 16], kDigits[byte % 16]};
        }
    }
    return result;
}

size_t width_of(const std::string& text) {
    size_t width = 0;
    for (size_t at = 0; at < text.size(); at += character_at(text, at).bytes) {
        width += character_at(text, at).cells;
    }
    return width;
}

std::string cut_to(const std::string& text, size_t width) {
    if (width_of(text) <= width) {
        return text;
    }
    size_t at = 0;
    for (size_t used = 1; used + character_at(text, at).cells <= width;) {
        used += character_at(text, at).cells;
        at += character_at(text, at).bytes;
    }
    return text.substr(0, at) + "~";
}

std::string bytes_text(uint64_t bytes) {
    constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    auto amount = static_cast<double>(bytes);
    size_t unit = 0;
    for (; amount >= 1023.95; ++unit) {
        amount /= 1024;
    }
    std::array<char, 32> text{};
    std::snprintf(text.data(), text.size(), "%.*f %s", unit == 0 ? 0 : 1, amount, kUnits.at(unit));
    return text.data();
}

std::string counted(uint64_t count, const std::string& noun) {
    return std::to_string(count) + " " + noun + (count == 1 ? "" : "s");
}

std::vector<std::string> lay_out(const std::vector<Row>& rows, const std::string& alignments) {
    std::vector<size_t> widths(alignments.size());
    for (const Row& row : rows) {
        for (size_t column = 0; column < row.size(); ++column) {
            widths.at(column) = std::max(widths.at(column), width_of(row[column]));
        }
    }
    std::vector<std::string> lines;
    for (const Row& row : rows) {
        std::string& line = lines.emplace_back();
        for (size_t column = 0; column < row.size(); ++column) {
            const std::string padding(widths[column] - width_of(row[column]), ' ');
            line += alignments[column] == '<' ? row[column] + padding : padding + row[column];
            line += "  ";
        }
        line.erase(line.find_last_not_of(' ') + 1);
    }
    return lines;
}

std::string first_line_of(const std::string& path) {
    std::string line;
    std::getline(std::ifstream(path), line);
    return line;
}

} // namespace umf::tool
