// A sequence of allocations and frees, and its text form, for the benchmarks and the tests.
#pragma once

#include <algorithm>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace umf::traces {

struct Trace {
    struct Event {
        /// The number of the request, from 0.
        size_t id;
        /// 0 for a free.
        size_t size;
        /// Of an allocation, from 0. Its free is on the same one.
        size_t stream = 0;
    };

    std::vector<Event> events;
    size_t requests = 0;
    size_t peak_bytes = 0;
};

class Recorder {
public:
    size_t allocate(size_t size, size_t stream = 0) {
        sizes_.push_back(size);
        live_bytes_ += size;
        trace_.peak_bytes = std::max(trace_.peak_bytes, live_bytes_);
        trace_.events.push_back({trace_.requests, size, stream});
        return trace_.requests++;
    }

    void free(const std::vector<size_t>& ids) {
        for (const size_t id : ids) {
            live_bytes_ -= sizes_.at(id);
            trace_.events.push_back({id, 0});
        }
    }

    size_t size_of(size_t id) const { return sizes_.at(id); }
    const Trace& trace() const { return trace_; }

private:
    Trace trace_;
    std::vector<size_t> sizes_;
    size_t live_bytes_ = 0;
};

/// Reads lines of `a ID BYTES [STREAM]` and `f ID`, and appends the frees that they lack. Errors
/// name `origin`.
inline Trace read(std::istream& text, const std::string& origin) {
    Recorder recorder;
    std::map<size_t, size_t> live; // by the text's own id
    for (std::string line; std::getline(text, line);) {
        std::istringstream words(line);
        char kind = 0;
        size_t id = 0;
        size_t size = 0;
        const bool has_id = static_cast<bool>(words >> kind >> id);
        if (has_id && kind == 'a' && words >> size && size != 0 && !live.contains(id)) {
            size_t stream = 0;
            live[id] = recorder.allocate(size, words >> stream ? stream : 0);
        } else if (has_id && kind == 'f' && live.contains(id)) {
            recorder.free({live.extract(id).mapped()});
        } else {
            throw std::runtime_error(origin + (" has a bad line: " + line));
        }
    }
    if (recorder.trace().requests == 0) {
        throw std::runtime_error(origin + " is missing or empty");
    }
    for (const auto& entry : live) {
        recorder.free({entry.second});
    }
    return recorder.trace();
}

} // namespace umf::traces
