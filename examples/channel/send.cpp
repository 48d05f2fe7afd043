// Sends a frame to examples/channel/receive.cpp. Either may start first.
#include <umf/ext/umf.hpp>

#include <iostream>

int main() try {
    umfx::pool pool(umfx::provider::os(UMF_MEM_MAP_SHARED));
    umfx::sender frames("frames");
    umfx::block frame = frames.allocate(pool, 4 << 20);
    std::strcpy(frame.data(), "pixels");
    frames.send(std::move(frame), "frame 1");
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
