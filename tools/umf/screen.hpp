#pragma once

#include <functional>
#include <string>
#include <vector>

namespace umf::tool {

struct Line {
    enum class Style { Plain, Heading, Title, Warning };

    // Printable.
    std::string text;
    Style style = Style::Plain;
};

// The first line stays in place while the others scroll.
using Frame = std::vector<Line>;

// Takes over the terminal and shows a new frame at each interval, until the user quits.
void show_live(const std::function<Frame(size_t width)>& make_frame, int interval_ms);

} // namespace umf::tool
