// Shares a buffer with examples/cpp/consumer.cpp, which answers in it.
#include "channel.hpp"

#include <umf/ext/umf.hpp>

#include <cstring>

int main() try {
    umfx::pool pool(umfx::provider::os(UMF_MEM_MAP_SHARED));
    umfx::block buffer(pool, 1 << 20);
    std::strcpy(buffer.data(), "ping");
    umfx::ipc_export handle(buffer.data());
    send_message(handle.data(), handle.size());

    receive_message();
    std::cerr << "the consumer answered " << buffer.data() << '\n';
    return std::strcmp(buffer.data(), "pong") == 0 ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
