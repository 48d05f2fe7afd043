#include "core/region.hpp"

namespace umf {

constinit RangeMap region_map;

void hide_all_regions() {
    region_map.for_each(
        [](MapEntry& entry) { static_cast<Region&>(entry).properties.pool = nullptr; });
}

} // namespace umf

void umf_memory_properties_t::describe(umf::Provider* source, void* pointer, size_t bytes) {
    static constinit std::atomic<uint64_t> last_buffer_id{0};
    constexpr auto kRelaxed = std::memory_order_relaxed;
    provider.store(source, kRelaxed);
    base.store(pointer, kRelaxed);
    size.store(bytes, kRelaxed);
    buffer_id.store(last_buffer_id.fetch_add(1, kRelaxed) + 1, kRelaxed);
    pointer_type.store(source != nullptr ? source->pointer_type(pointer) : UMF_MEMORY_TYPE_UNKNOWN,
                       kRelaxed);
}
