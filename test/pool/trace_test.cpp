#include "support/builtin.hpp"
#include "support/device_like_provider.hpp"
#include "trace.hpp"

namespace umf::test {
namespace {

struct TraceSource {
    std::string name;
    std::function<Trace()> make;
};

std::ostream& operator<<(std::ostream& out, const TraceSource& source) {
    return out << source.name;
}

std::vector<TraceSource> trace_sources() {
    std::vector<TraceSource> sources = {
        {"Gpt2Training", [] { return read_trace(UMF_TRACE_FOLDER "/gpt2-train.txt"); }},
        {"LlamaGeneration", [] { return read_trace(UMF_TRACE_FOLDER "/llama-generate.txt"); }}};
    for (uint64_t seed = 1; seed <= 6; ++seed) {
        sources.push_back(
            {"Training" + std::to_string(seed), [seed] { return training_trace(seed); }});
        sources.push_back(
            {"Inference" + std::to_string(seed), [seed] { return inference_trace(seed); }});
    }
    return sources;
}

class Traces : public testing::TestWithParam<TraceSource> {
protected:
    void SetUp() override { ASSERT_GT(trace_.requests, 30000U); }

    void replay(DeviceLikeProvider& device) const {
        const Provider provider = device.create();
        const Pool pool = make_scalable_pool(provider.get());
        std::vector<void*> blocks(trace_.requests);
        for (const auto& [id, size, stream] : trace_.events) {
            if (size == 0) {
                ASSERT_OK(umfPoolFree(pool.get(), blocks[id]));
                continue;
            }
            blocks[id] = umfPoolAlignedMalloc(pool.get(), size, 512);
            ASSERT_NE(blocks[id], nullptr) << "request " << id << ", for " << size << " bytes";
            ASSERT_EQ(address_of(blocks[id]) % 512, 0U);
        }
    }

    Trace trace_ = GetParam().make();
};

TEST_P(Traces, NeedLittleMoreThanTheyAskForAndSeldomReachTheProvider) {
    DeviceLikeProvider device;
    replay(device);
    const DeviceLikeProvider::Usage usage = device.usage();
    const double overhead =
        static_cast<double>(usage.peak_bytes) / static_cast<double>(trace_.peak_bytes);
    std::cout << GetParam() << ": peak " << trace_.peak_bytes / kMiB << " MiB x " << overhead
              << ", " << usage.allocations << " provider allocations for " << trace_.requests
              << " requests\n";
    EXPECT_LE(overhead, 1.10);
    EXPECT_LE(usage.allocations, trace_.requests / 100);
    EXPECT_EQ(usage.bytes, 0U);
}

TEST_P(Traces, CompleteWithFourPercentToSpare) {
    DeviceLikeProvider device(trace_.peak_bytes / 100 * 104);
    replay(device);
}

INSTANTIATE_TEST_SUITE_P(Scalable, Traces, testing::ValuesIn(trace_sources()),
                         [](const auto& info) { return info.param.name; });

} // namespace
} // namespace umf::test
