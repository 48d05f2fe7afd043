// The stages of scripts/demo. A camera fills 4 MiB frames, a filter inverts each in place and
// passes it on, and a viewer checks every word. No frame is ever copied.
#include <umf/ext/umf.hpp>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr size_t kWords = (4 << 20) / sizeof(uint64_t);
constexpr umfx_channel_options_t kShallow{UMFX_CHANNEL_DEFAULT, 4, nullptr};

void camera(const std::string& name, std::chrono::seconds duration) {
    const umfx::pool pool(umfx::provider::os(UMF_MEM_MAP_SHARED));
    const umfx::sender out(name + " raw", kShallow);
    const auto end = Clock::now() + duration;
    uint64_t number = 0;
    for (; Clock::now() < end; ++number) {
        umfx::block frame = out.allocate(pool, kWords * sizeof number);
        std::fill_n(frame.data<uint64_t>(), kWords, number);
        out.send(std::move(frame), std::to_string(number));
    }
    out.send("end");
    std::printf("camera: sent %zu frames, of which a killed filter never received %zu\n",
                static_cast<size_t>(number), static_cast<size_t>(out.stats().lost));
}

void filter(const std::string& name) {
    const umfx::sender out(name + " filtered", kShallow);
    const umfx::receiver in(name + " raw");
    while (auto frame = in.receive(30s)) {
        auto* words = frame->data<uint64_t>();
        std::transform(words, words + frame->size() / sizeof *words, words,
                       [](uint64_t word) { return ~word; });
        const std::string header = frame->header();
        out.send(std::move(*frame), header);
    }
}

void viewer(const std::string& name) {
    const umfx::receiver in(name + " filtered", {UMFX_CHANNEL_OUTLAST_SENDERS, 0, nullptr});
    auto since = Clock::now();
    size_t frames = 0;
    for (auto frame = in.receive(30s); frame->header() != "end"; frame = in.receive(30s)) {
        const uint64_t expected = ~std::stoull(frame->header());
        const uint64_t* words = frame->data<uint64_t>();
        if (static_cast<size_t>(std::count(words, words + kWords, expected)) != kWords) {
            throw std::runtime_error("frame " + frame->header() + " is damaged");
        }
        ++frames;
        if (const std::chrono::duration<double> passed = Clock::now() - since; passed >= 1s) {
            const double rate = static_cast<double>(std::exchange(frames, 0)) / passed.count();
            std::printf("viewer: %.0f frames a second, %.1f GiB/s\n", rate, rate / 256);
            std::fflush(stdout);
            since = Clock::now();
        }
    }
    std::printf("viewer: checked %zu frames, all intact\n",
                static_cast<size_t>(in.stats().messages - 1));
}

} // namespace

int main(int count, char** words) try {
    const std::string stage = count > 2 ? words[1] : "";
    if (stage == "camera" && count == 4) {
        camera(words[2], std::chrono::seconds(std::stoi(words[3])));
    } else if (stage == "filter") {
        filter(words[2]);
    } else if (stage == "viewer") {
        viewer(words[2]);
    } else {
        throw std::runtime_error("usage: camera NAME SECONDS | filter NAME | viewer NAME");
    }
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
