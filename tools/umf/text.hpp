// Text for people.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace umf::tool {

// Whatever takes no cell of its own in this locale, such as a control character, becomes \xNN.
std::string printable(const std::string& text);

// These take printable text, and count terminal cells.
size_t width_of(const std::string& text);
std::string cut_to(const std::string& text, size_t width);

std::string bytes_text(uint64_t bytes);

// Such as "1 block" and "2 blocks".
std::string counted(uint64_t count, const std::string& noun);

using Row = std::vector<std::string>;

// A line for each row. `alignments` has '<' or '>' for each column.
std::vector<std::string> lay_out(const std::vector<Row>& rows, const std::string& alignments);

// Empty if the file can't be read.
std::string first_line_of(const std::string& path);

} // namespace umf::tool
