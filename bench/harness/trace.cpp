#include "harness/trace.hpp"

#include <zlib.h>

#include <algorithm>
#include <cstdio>
#include <map>

namespace umf::bench {

Trace::Trace(const std::string& name) {
    const std::string path = TRACE_FOLDER "/" + name + ".txt.gz";
    const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "r"), gzclose);
    if (!file) {
        throw std::runtime_error("cannot open " + path);
    }

    std::map<size_t, Event> live; // by the trace's own id
    size_t bytes = 0;
    for (char line[128]; gzgets(file.get(), line, sizeof line) != nullptr;) {
        size_t id = 0;
        size_t size = 0;
        if (std::sscanf(line, "a %zu %zu", &id, &size) == 2 && size != 0 && !live.contains(id)) {
            events_.push_back(live[id] = {blocks_.size(), size});
            blocks_.push_back(nullptr);
            bytes += size;
            peak_bytes_ = std::max(peak_bytes_, bytes);
        } else if (std::sscanf(line, "f %zu", &id) == 1 && live.contains(id)) {
            const Event request = live.extract(id).mapped();
            events_.push_back({request.block, 0});
            bytes -= request.size;
        } else {
            throw std::runtime_error(path + " has a bad line: " + line);
        }
    }
    int error = Z_OK;
    gzerror(file.get(), &error);
    if (error != Z_OK || events_.empty()) {
        throw std::runtime_error(path + " is damaged or empty");
    }
    for (const auto& entry : live) {
        events_.push_back({entry.second.block, 0});
    }
}

} // namespace umf::bench
