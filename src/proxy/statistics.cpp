// The C library's calls about the heap as a whole. Each covers the pool and the next allocator.
#include "proxy/heap.hpp"
#include "proxy/next.hpp"

#include <umf/ext/stats.h>

#include <algorithm>
#include <cstdio>
#include <malloc.h>

using namespace umf::proxy;

namespace {

umfx_pool_stats_t pool_stats() {
    umfx_pool_stats_t stats{};
    umf_memory_pool_handle_t pool = the_pool();
    return pool != nullptr && umfxPoolGetStats(pool, &stats) == UMF_RESULT_SUCCESS
               ? stats
               : umfx_pool_stats_t{};
}

// The older structure's members are ints, which wrap as glibc's do.
template <class Info>
Info with_pool(Info info) {
    const umfx_pool_stats_t stats = pool_stats();
    const auto add = []<class Field>(Field& field, size_t bytes) {
        field = static_cast<Field>(static_cast<size_t>(field) + bytes);
    };
    add(info.arena, stats.reserved_bytes);
    add(info.uordblks, stats.live_bytes);
    add(info.fordblks, stats.reserved_bytes - std::min(stats.live_bytes, stats.reserved_bytes));
    return info;
}

} // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
#pragma GCC visibility push(default)
extern "C" {

int malloc_trim(size_t kept) noexcept {
    static constinit next::Function<int, size_t> next_trim{"malloc_trim"};
    const size_t before = pool_stats().reserved_bytes;
    const bool shrank = before != 0 && umfPoolTrimMemory(the_pool(), kept) == UMF_RESULT_SUCCESS &&
                        pool_stats().reserved_bytes < before;
    return next_trim(kept) != 0 || shrank ? 1 : 0;
}

struct mallinfo mallinfo() noexcept {
    static constinit next::Function<struct mallinfo> next_info{"mallinfo"};
    return with_pool(next_info());
}

struct mallinfo2 mallinfo2() noexcept {
    static constinit next::Function<struct mallinfo2> next_info{"mallinfo2"};
    return with_pool(next_info());
}

// In glibc's words, since tools read them.
void malloc_stats() noexcept {
    const umfx_pool_stats_t pool = pool_stats();
    const struct mallinfo2 all = mallinfo2();
    std::fprintf(stderr,
                 "UMF pool:\nsystem bytes     = %10zu\nin use bytes     = %10zu\n"
                 "Total (incl. mmap):\nsystem bytes     = %10zu\nin use bytes     = %10zu\n",
                 pool.reserved_bytes, pool.live_bytes, all.arena + all.hblkhd,
                 all.uordblks + all.hblkhd);
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
