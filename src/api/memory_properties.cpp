#include "core/params.hpp"
#include "core/pool.hpp"
#include "ipc/importer.hpp"

#include <umf/experimental/memory_properties.h>

using namespace umf;

namespace {

umf_memory_pool_t* whole_of(umf_memory_pool_t* pool) {
    return pool != nullptr ? &Pool::from(pool)->whole() : nullptr;
}

constexpr auto kInvalidId = static_cast<unsigned>(UMF_MEMORY_PROPERTY_INVALID);

// Calls `use` with the value, for an id that the library answers itself.
template <class Use>
bool with_own_value(const Properties& properties, unsigned id, Use use) {
    switch (id) {
    case UMF_MEMORY_PROPERTY_PROVIDER_HANDLE:
        return use(umf_memory_provider_handle_t{properties.provider.load()});
    case UMF_MEMORY_PROPERTY_POOL_HANDLE:
        return use(whole_of(properties.pool.load()));
    case UMF_MEMORY_PROPERTY_BASE_ADDRESS:
        return use(properties.bounds().base);
    case UMF_MEMORY_PROPERTY_BASE_SIZE:
        return use(properties.bounds().size);
    case UMF_MEMORY_PROPERTY_BUFFER_ID:
        return use(properties.buffer_id.load());
    case UMF_MEMORY_PROPERTY_POINTER_TYPE:
        return use(properties.pointer_type.load());
    default:
        return false;
    }
}

umf_result_t find_size(Properties* properties, const umf_memory_property_id_t& id, size_t* size) {
    static constinit const Properties kBlank;
    const auto measure = [&](auto value) {
        *size = sizeof value; // NOLINT(bugprone-sizeof-expression): some values are pointers.
        return true;
    };
    if (with_own_value(kBlank, number_of(id), measure)) {
        return kOk;
    }
    if (number_of(id) == kInvalidId) {
        return fail(kInvalidArgument, "UMF_MEMORY_PROPERTY_INVALID names no property");
    }
    if (properties == nullptr) {
        return fail_null("umfGetMemoryPropertySize");
    }
    Provider* provider = properties->provider;
    return provider != nullptr ? provider->property_size(id, size)
                               : fail(kNotSupported, "the mapping has no provider to ask");
}

} // namespace

umf_result_t umfGetMemoryPropertiesHandle(const void* ptr, umf_memory_properties_handle_t* props) {
    if (ptr == nullptr || props == nullptr) {
        return fail_null();
    }
    RegionEntry* region = find_region(ptr);
    Pool* pool = region != nullptr ? Pool::from(region->properties.pool) : nullptr;
    if (pool != nullptr && pool->regions().reshapes()) {
        const Range block = pool->block_keeper().find_block(ptr, false).value_or({address_of(ptr)});
        return pool->regions().properties_following(block.base).store(props);
    }
    Properties* found = pool != nullptr ? &region->properties : ipc::find_mapping(ptr);
    if (found == nullptr) {
        return refuse(kInvalidArgument, "the address is in no tracked pool and no IPC mapping");
    }
    *props = found;
    return kOk;
}

umf_result_t umfGetMemoryPropertySize(umf_memory_properties_handle_t props,
                                      umf_memory_property_id_t id, size_t* size) {
    return size != nullptr ? find_size(props, id, size) : fail_null();
}

umf_result_t umfGetMemoryProperty(umf_memory_properties_handle_t props, umf_memory_property_id_t id,
                                  void* out, size_t capacity) {
    if (props == nullptr || out == nullptr) {
        return fail_null();
    }
    size_t size = 0;
    UMF_TRY(find_size(props, id, &size));
    if (capacity == 0 || capacity < size) {
        return fail(kInvalidArgument, "the property needs %zu bytes, not %zu", size, capacity);
    }
    const auto copy = [&](auto value) {
        std::memcpy(out, &value, sizeof value); // NOLINT(bugprone-sizeof-expression)
        return true;
    };
    return with_own_value(*props, number_of(id), copy)
               ? kOk
               : props->provider.load()->property(props->bounds().pointer(), id, out);
}
