// The recorded GPU allocation traces of bench/traces.
#pragma once

#include "harness/harness.hpp"
#include "traces/trace.hpp"

#include <array>
#include <vector>

namespace umf::bench {

constexpr std::array<const char*, 2> kTraceNames = {"gpt2-train", "llama-generate"};

class Trace {
public:
    static constexpr size_t kAlignment = 512;

    explicit Trace(const std::string& name);

    size_t requests() const { return blocks_.size(); }
    const auto& events() const { return recorded_.events; }
    size_t peak_bytes() const { return recorded_.peak_bytes; }

    /// Makes every request, then frees the blocks that the recorded program never freed.
    template <class Allocator>
    void replay(Allocator& allocator) {
        for (const auto& event : recorded_.events) {
            if (event.size != 0) {
                blocks_[event.id] = allocator.allocate(event.size, kAlignment);
            } else {
                allocator.free(blocks_[event.id]);
            }
        }
    }

private:
    traces::Trace recorded_;
    std::vector<void*> blocks_;
};

/// Whole replays on one allocator; the time is that of one request with its free.
template <class Allocator>
class Replay {
public:
    explicit Replay(const char* name) : trace_(name) {}

    void run(benchmark::State& state) {
        while (state.KeepRunningBatch(static_cast<benchmark::IterationCount>(trace_.requests()))) {
            trace_.replay(allocator_);
        }
    }

private:
    Trace trace_;
    Allocator allocator_;
};

template <class Allocator>
void add_trace_replays(const std::string& prefix) {
    for (const char* name : kTraceNames) {
        add<Replay<Allocator>>(prefix + "/" + name, name);
    }
}

} // namespace umf::bench
