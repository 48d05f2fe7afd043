#include "core/region.hpp"

namespace umf {

constinit RangeMap region_map;

void hide_all_regions() {
    region_map.for_each(
        [](MapEntry& entry) { static_cast<RegionEntry&>(entry).properties.pool = nullptr; });
}

} // namespace umf

void umf_memory_properties_t::describe(umf::Provider* source, void* pointer, size_t bytes) {
    constexpr auto kRelaxed = std::memory_order_relaxed;
    provider.store(source, kRelaxed);
    base.store(pointer, kRelaxed);
    size.store(bytes, kRelaxed);
    pointer_type.store(source != nullptr ? source->pointer_type(pointer) : UMF_MEMORY_TYPE_UNKNOWN,
                       kRelaxed);
    renew_id();
}

void umf_memory_properties_t::renew_id() {
    static constinit std::atomic<uint64_t> last_buffer_id{0};
    buffer_id.store(last_buffer_id.fetch_add(1) + 1, std::memory_order_relaxed);
}

umf::Range umf_memory_properties_t::bounds() const {
    const void* owner =
        follows ? static_cast<const umf::FollowingProperties*>(this)->owner : nullptr;
    const auto* region = static_cast<const umf::RegionEntry*>(
        follows ? umf::region_map.find_owned(umf::address_of(base), owner) : nullptr);
    const auto& source = region != nullptr ? region->properties : *this;
    return {umf::address_of(source.base), source.size};
}
