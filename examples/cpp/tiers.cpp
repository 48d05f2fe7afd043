// A small pool under a budget, a large one behind it, and a block that outlives its owner's scope.
#include <umf/ext/umf.hpp>

#include <atomic>
#include <iostream>
#include <numeric>

int main() try {
    constexpr std::size_t kMiB = 1 << 20;
    std::atomic<bool> job_has_ended{false};

    umfx::budget cap(8 * kMiB);
    umfx::provider scarce(umfx::os_options{});
    cap.cover(scarce);

    umfx::disjoint_options options;
    options.name = "fast";
    umfx::pool fast(std::move(scarce), options);
    umfx::pool large(umfx::provider::os());
    umfx::tiered_pool heap({fast, large});

    umfx::block small(heap, kMiB);
    umfx::block big(heap, 16 * kMiB);
    const umfx::span<int> numbers = umfx::as_span<int>(small);
    std::iota(numbers.begin(), numbers.end(), 0);
    const bool placed = heap.tier_of(small.data()) == 0 && heap.tier_of(big.data()) == 1;

    umfx::free_when(heap, std::move(big), [&] { return job_has_ended.load(); });
    const bool waited = umfx::collect(heap) == 1;
    job_has_ended = true;

    std::cout << fast.name() << " has " << umfx::stats(fast).live_bytes << " live bytes, and uses "
              << cap.stats().used << " of its budget\n";
    return placed && waited && umfx::collect(heap) == 0 ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
