// Opens the buffer of examples/cpp/producer.cpp, and answers in it. It needs no pool of its own.
#include "channel.hpp"

#include <umf/ext/umf.hpp>

#include <cstring>

int main() try {
    std::string handle = receive_message();
    umfx::ipc_import buffer(handle.data(), handle.size());
    if (std::strcmp(buffer.data(), "ping") == 0) {
        std::strcpy(buffer.data(), "pong");
    }
    send_message("done", 4);
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
