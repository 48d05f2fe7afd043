// A linked list on the scalable pool, through umfx::memory_resource, beside new and delete.
#include "harness/pools.hpp"

#include <umf/ext/umf.hpp>

#include <list>

// A failed allocation would ask for this, and oneAPI UMF has none.
const char* umfxLastErrorText() {
    return "the pool refused an allocation";
}

namespace umf::bench {
namespace {

struct OnPool {
    DefaultPool<umfScalablePoolOps> pool;
    umfx::memory_resource resource{pool.get()};
    std::pmr::list<size_t> list{&resource};
};

struct OnNewAndDelete {
    std::pmr::list<size_t> list{std::pmr::new_delete_resource()};
};

struct WithoutPmr {
    std::list<size_t> list;
};

/// Fills the list and clears it. One operation is the life of one element.
template <class Holder>
class FillAndClear {
public:
    void run(benchmark::State& state) {
        constexpr size_t kElements = 10000;
        while (state.KeepRunningBatch(kElements)) {
            for (size_t i = 0; i < kElements; ++i) {
                holder_.list.push_back(i);
            }
            benchmark::DoNotOptimize(holder_.list.back());
            holder_.list.clear();
        }
    }

private:
    Holder holder_;
};

} // namespace

void register_benchmarks() {
    add<FillAndClear<OnPool>>("pmr/list");
    add<FillAndClear<OnNewAndDelete>>("new-delete/list");
    add<FillAndClear<WithoutPmr>>("std/list");
}

} // namespace umf::bench
