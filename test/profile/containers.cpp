// A program to profile, whose memory comes through the layers of the standard library.
#include <cstdlib>
#include <vector>

int main() {
    std::vector<char> bytes;
    bytes.resize(1 << 20);
    std::_Exit(bytes[0]);
}
