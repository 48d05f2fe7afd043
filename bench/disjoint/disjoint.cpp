// The disjoint pool, with default parameters over the OS provider. Blocks are never touched.
#include "harness/trace.hpp"
#include "harness/workloads.hpp"

#include <umf/pools/pool_disjoint.h>

#include <cstdio>
#include <cstdlib>
#include <deque>

namespace umf::bench {
namespace {

using Disjoint = DefaultPool<umfDisjointPoolOps>;

/// Finds the pool of a random address in a random block.
class Lookup {
public:
    Lookup(size_t count, size_t size) {
        std::vector<char*> blocks(count);
        for (char*& block : blocks) {
            block = static_cast<char*>(pool_.allocate(size));
        }
        for (const Step& step : random_steps({count, 0, size - 1}, 1)) {
            addresses_.push_back(blocks[step.slot] + step.size);
        }
    }

    void run(size_t count) {
        const void* const* const addresses = addresses_.data();
        const size_t mask = addresses_.size() - 1;
        umf_memory_pool_handle_t found = nullptr;
        for (size_t i = 0; i < count; ++i) {
            check(umfPoolByPtr(addresses[i & mask], &found));
        }
        if (found != pool_.get()) {
            throw std::runtime_error("the lookup found another pool");
        }
    }

private:
    Disjoint pool_;
    std::vector<const void*> addresses_;
};

/// The calls that a SYCL runtime makes for one USM allocation and its free.
class SyclRound {
public:
    void run(size_t count) {
        const Step* const steps = steps_.data();
        const size_t mask = steps_.size() - 1;
        umf_memory_pool_handle_t pool = nullptr;
        void* tag = nullptr;
        size_t size = 0;
        for (size_t i = 0; i < count; ++i) {
            void* block = pool_.allocate(steps[i & mask].size, 64);
            check(umfPoolMallocUsableSize(pool_.get(), block, &size));
            check(umfPoolByPtr(block, &pool));
            check(umfPoolGetTag(pool, &tag));
            check(umfPoolMallocUsableSize(pool, block, &size));
            check(umfPoolFree(pool, block));
        }
    }

private:
    Disjoint pool_;
    std::vector<Step> steps_ = random_steps({1, 8, 4 * kKiB}, 1);
};

struct FirstUse {
    static void run(benchmark::State& state) {
        // Through the environment, the path needs no quoting for the shell.
        setenv("UMF_BENCH_CHILD", FIRST_USE_PROGRAM, 1);
        while (state.KeepRunning()) {
            FILE* child = popen("exec \"$UMF_BENCH_CHILD\"", "r");
            double seconds = 0;
            const bool read = child != nullptr && std::fscanf(child, "%lf", &seconds) == 1;
            if (child == nullptr || pclose(child) != 0 || !read) {
                throw std::runtime_error(FIRST_USE_PROGRAM " failed");
            }
            state.SetIterationTime(seconds);
        }
    }
};

/// The blocks are untouched, so all the memory that becomes resident is bookkeeping.
struct Bookkeeping {
    Bookkeeping(size_t count, size_t size) : count_(count), size_(size) {}

    void run(benchmark::State& state) const {
        while (state.KeepRunning()) {
            const size_t before = resident_bytes();
            const Disjoint pool;
            for (size_t i = 0; i < count_; ++i) {
                pool.allocate(size_);
            }
            state.counters["percent"] = 100.0 * static_cast<double>(resident_bytes() - before) /
                                        static_cast<double>(count_ * size_);
        }
    }

private:
    size_t count_;
    size_t size_;
};

/// Pools that have each served one block and hold none now.
struct IdlePools {
    static void run(benchmark::State& state) {
        constexpr size_t kPools = 10000;
        umf_memory_provider_handle_t provider = create_os_provider(UMF_MEM_MAP_PRIVATE);
        while (state.KeepRunning()) {
            const size_t before = resident_bytes();
            std::deque<Pool> pools;
            for (size_t i = 0; i < kPools; ++i) {
                const Pool& pool = pools.emplace_back(umfDisjointPoolOps(), provider);
                pool.free(pool.allocate(64));
            }
            state.counters["KiB"] = static_cast<double>(resident_bytes() - before) / kPools / kKiB;
        }
        check(umfMemoryProviderDestroy(provider));
    }
};

} // namespace

void register_benchmarks() {
    add_small_block_workloads<Disjoint>("disjoint");
    add_trace_replays<Disjoint>("disjoint");
    add<ChurnAmongMany<Disjoint>>("disjoint/among-32768", Shape{256, 8, kKiB}, 32768);
    add<ChurnAmongMany<Disjoint>>("disjoint/among-327680", Shape{256, 8, kKiB}, 327680);
    add<Lookup>("disjoint/by-pointer", 16384, 16 * kKiB);
    add<SyclRound>("disjoint/sycl-round");
    add<FirstUse>("disjoint/first-use")->UseManualTime()->Iterations(20);
    add<Bookkeeping>("disjoint/bookkeeping-1m", 1000000, 64)->Iterations(1);
    add<Bookkeeping>("disjoint/bookkeeping-10m", 10000000, 64)->Iterations(1);
    add<Bookkeeping>("disjoint/bookkeeping-4k", 65536, 4 * kKiB)->Iterations(1);
    add<IdlePools>("disjoint/idle-pools")->Iterations(1);
}

} // namespace umf::bench
