#include "harness/trace.hpp"

#include <zlib.h>

namespace umf::bench {
namespace {

traces::Trace unpack(const std::string& name) {
    const std::string path = TRACE_FOLDER "/" + name + ".txt.gz";
    const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "r"), gzclose);
    if (!file) {
        throw std::runtime_error("cannot open " + path);
    }
    std::stringstream text;
    std::array<char, 4096> piece{};
    for (int size = 0; (size = gzread(file.get(), piece.data(), piece.size())) > 0;) {
        text.write(piece.data(), size);
    }
    int error = Z_OK;
    gzerror(file.get(), &error);
    if (error != Z_OK) {
        throw std::runtime_error(path + " is damaged");
    }
    return traces::read(text, path);
}

} // namespace

Trace::Trace(const std::string& name) : recorded_(unpack(name)), blocks_(recorded_.requests) {}

} // namespace umf::bench
