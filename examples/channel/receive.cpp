// Receives from examples/channel/send.cpp until it has gone. It needs no pool of its own.
#include <umf/ext/umf.hpp>

#include <iostream>

int main() try {
    umfx::receiver frames("frames");
    while (auto frame = frames.receive()) {
        std::cerr << frame->header() << ": " << frame->data() << '\n';
    }
    return frames.stats().messages == 1 ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
