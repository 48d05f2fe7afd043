// Messages of any bytes over standard input and output, which scripts/run-pair connects.
// A real program would use whatever it has: a socket, a queue, MPI.
#pragma once

#include <cstddef>
#include <iostream>
#include <string>

// Numbers in text pass unchanged where streams translate line ends.
inline void send_message(const char* bytes, std::size_t size) {
    std::cout << size;
    for (std::size_t i = 0; i < size; ++i) {
        std::cout << ' ' << static_cast<int>(bytes[i]);
    }
    std::cout << std::endl;
}

inline std::string receive_message() {
    std::cin.exceptions(std::ios::failbit);
    std::size_t size = 0;
    std::cin >> size;
    std::string bytes;
    for (int value = 0; bytes.size() < size; bytes += static_cast<char>(value)) {
        std::cin >> value;
    }
    return bytes;
}
