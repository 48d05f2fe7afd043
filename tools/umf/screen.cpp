#include "screen.hpp"

#include "text.hpp"

#include <algorithm>
#include <memory>
#include <stdexcept>

#define NCURSES_NOMACROS
#include <curses.h>
#include <unistd.h>

namespace umf::tool {
namespace {

constexpr short kTitleColours = 1;
constexpr short kWarningColours = 2;

void leave_screen(SCREEN* screen) {
    endwin();
    delscreen(screen);
}

void draw(int row, const Line& line) {
    const auto width = static_cast<size_t>(COLS);
    std::string text = cut_to(line.text, width);
    switch (line.style) {
    case Line::Style::Plain:
        attrset(A_NORMAL);
        break;
    case Line::Style::Heading:
        attrset(A_REVERSE);
        text.append(width - width_of(text), ' ');
        break;
    case Line::Style::Title:
        attrset(A_BOLD | COLOR_PAIR(kTitleColours));
        break;
    case Line::Style::Warning:
        attrset(COLOR_PAIR(kWarningColours));
        break;
    }
    mvaddstr(row, 0, text.c_str());
}

int scroll_for(int key, int page) {
    switch (key) {
    case KEY_UP:
        return -1;
    case KEY_DOWN:
        return 1;
    case KEY_PPAGE:
        return -page;
    case KEY_NPAGE:
        return page;
    default:
        return 0;
    }
}

} // namespace

void show_live(const std::function<Frame(size_t width)>& make_frame, int interval_ms) {
    const std::unique_ptr<SCREEN, void (*)(SCREEN*)> screen(newterm(nullptr, stdout, stdin),
                                                            leave_screen);
    if (!screen) {
        throw std::runtime_error("TERM names no known terminal; use --once");
    }
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    timeout(interval_ms);
    if (start_color() == OK && use_default_colors() == OK) {
        init_pair(kTitleColours, COLOR_CYAN, -1);
        init_pair(kWarningColours, COLOR_YELLOW, -1);
    }
    Frame frame;
    int skipped = 0;
    // A terminal that has hung up is no terminal any more.
    for (int key = ERR; key != 'q' && isatty(STDIN_FILENO) != 0; key = getch()) {
        if (key == ERR || key == KEY_RESIZE) {
            frame = make_frame(static_cast<size_t>(COLS));
        }
        const int page = std::max(LINES - 2, 1);
        const int body = static_cast<int>(frame.size()) - 1;
        skipped = std::clamp(skipped + scroll_for(key, page), 0, std::max(body - page, 0));
        const int shown = std::min(page, body);
        erase();
        draw(0, frame.front());
        for (int row = 1; row <= shown; ++row) {
            draw(row, frame[static_cast<size_t>(skipped) + static_cast<size_t>(row)]);
        }
        const std::string position = "   arrows: scroll (" + std::to_string(skipped + shown) +
                                     " of " + std::to_string(body) + ")";
        draw(LINES - 1, {"q: quit" + (shown < body ? position : ""), Line::Style::Heading});
        refresh();
    }
}

} // namespace umf::tool
