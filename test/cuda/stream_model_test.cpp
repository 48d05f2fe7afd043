// Random use of the stream-ordered pool. The model is the set of live blocks, each with the value
// that was put into it; kernels check the values, so reuse out of order shows as damage.
#include "cuda/stream_pool_rig.hpp"

#include <deque>
#include <map>
#include <random>

namespace umf::test {
namespace {

class CudaStreamModel : public StreamPoolTest, public testing::WithParamInterface<unsigned> {
protected:
    struct Live {
        size_t size;
        uint32_t value;
        size_t stream;
    };
    using Blocks = std::map<void*, Live>;

    size_t below(size_t limit) { return random_() % limit; }
    const Stream& stream(size_t index) { return *streams_.at(index); }
    size_t any_stream() { return below(streams_.size()); }

    size_t any_size() {
        const size_t limits[] = {4 * kKiB, 128 * kKiB, kMiB, 6 * kMiB};
        return 4 + below(limits[below(std::size(limits))]) / 4 * 4;
    }

    void* checked_allocation(size_t size, size_t on, uint64_t heap = 0) {
        void* block = allocate(size, stream(on), heap);
        const auto after = live_.lower_bound(offset_by(block, size));
        if (after != live_.begin()) {
            const auto& [start, before] = *std::prev(after);
            EXPECT_LE(offset_by(start, before.size), block) << "it overlaps a live block";
        }
        return block;
    }

    void add_block() {
        const Live block{any_size(), ++last_value_, any_stream()};
        void* ptr = checked_allocation(block.size, block.stream, below(10) == 0 ? kHeap : 0);
        stream(block.stream).fill(ptr, block.size, block.value);
        live_[ptr] = block;
    }

    void check(const Blocks::value_type& block, size_t on) {
        const auto& [ptr, facts] = block;
        if (on != facts.stream) {
            order_streams(stream(facts.stream), stream(on));
        }
        if (below(4) == 0) {
            stream(on).stall(never_, std::chrono::milliseconds(3));
        }
        stream(on).count_other(ptr, facts.size, facts.value, damaged_);
    }

    void free_block() {
        const auto found = std::next(live_.begin(), static_cast<long>(below(live_.size())));
        const size_t last = below(3) == 0 ? any_stream() : found->second.stream;
        if (const size_t other = any_stream(); below(5) == 0) {
            check(*found, other);
            EXPECT_OK(umfxCUDAStreamPoolRecordStream(pool_.get(), found->first, stream(other)));
        }
        check(*found, last);
        EXPECT_OK(free(found->first, stream(last)));
        live_.erase(found);
    }

    void capture() {
        const size_t on = any_stream();
        const uint64_t heap = below(2) * kHeap;
        graphs_.emplace_back(stream(on), [&] {
            for (int count = 0; count < 3; ++count) {
                const size_t size = any_size();
                void* temporary = checked_allocation(size, on, heap);
                stream(on).fill(temporary, size, ++last_value_);
                stream(on).count_other(temporary, size, last_value_, damaged_);
                EXPECT_OK(free(temporary, stream(on)));
            }
        });
        if (graphs_.size() > 3) {
            graphs_.pop_front();
        }
    }

    // The old one's work runs on, and its blocks pass to the new one.
    void replace_stream() {
        auto fresh = std::make_unique<Stream>();
        const size_t index = any_stream();
        const auto owns = [&](const auto& block) { return block.second.stream == index; };
        if (std::any_of(live_.begin(), live_.end(), owns)) {
            order_streams(stream(index), *fresh);
        }
        streams_.at(index) = std::move(fresh);
    }

    void step() {
        const size_t choice = below(200);
        if (choice < 176) {
            below(40) >= live_.size() ? add_block() : free_block();
        } else if (choice < 181) {
            capture();
        } else if (choice < 192 && !graphs_.empty()) {
            // Graphs that share a heap must not overlap, so all run in one stream.
            graphs_.at(below(graphs_.size())).launch(for_graphs_);
        } else if (choice < 197) {
            replace_stream();
        } else if (choice < 199) {
            trim();
        } else {
            EXPECT_OK(umfxCUDAStreamPoolSleep(pool_.get(), UMFX_CUDA_SLEEP_SAVE));
            EXPECT_OK(umfxCUDAStreamPoolWake(pool_.get()));
        }
    }

    static constexpr uint64_t kHeap = 1;
    std::mt19937 random_{GetParam()};
    const SharedWord never_;
    const SharedWord damaged_;
    const Stream for_graphs_;
    std::array<std::unique_ptr<Stream>, 4> streams_;
    std::deque<Graph> graphs_;
    Blocks live_;
    uint32_t last_value_ = 0;
};

TEST_P(CudaStreamModel, NoBlockIsDamagedAndAllMemoryComesBack) {
    std::generate(streams_.begin(), streams_.end(), [] { return std::make_unique<Stream>(); });
    ASSERT_OK(umfxCUDAStreamPoolRetainHeap(pool_.get(), kHeap));
    for (int round = 0; round < 600 && !HasFailure(); ++round) {
        step();
        if (round % 50 == 0) {
            EXPECT_EQ(stats().live_blocks, live_.size());
            EXPECT_EQ(stats().reserved_bytes, mapped_bytes(provider_));
        }
    }
    while (!live_.empty()) {
        free_block();
    }
    graphs_.clear();
    EXPECT_OK(umfxCUDAStreamPoolReleaseHeap(pool_.get(), kHeap));
    EXPECT_EQ(mapped_after_graphs_end(0), 0U);
    EXPECT_EQ(damaged_.get(), 0U);
}

INSTANTIATE_TEST_SUITE_P(Seeds, CudaStreamModel, testing::Values(1U, 2U, 3U));

} // namespace
} // namespace umf::test
