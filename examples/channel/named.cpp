// Of any number of copies of this program that run at once, one computes the table for all.
#include <umf/ext/umf.hpp>

#include <iostream>

namespace {

constexpr size_t kCount = 1 << 20;

umfx::block compute(const umfx::pool& pool) {
    umfx::block table(pool, kCount * sizeof(uint64_t));
    for (uint64_t index = 0; index < kCount; ++index) {
        table.data<uint64_t>()[index] = index * index;
    }
    return table;
}

} // namespace

int main() try {
    const umfx::pool pool(umfx::provider::os(UMF_MEM_MAP_SHARED));
    auto table = umfx::named_block::open_or_create("squares", [&] { return compute(pool); });
    return table.data<const uint64_t>()[1000] == 1000000 ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
