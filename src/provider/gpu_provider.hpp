// What the CUDA and Level Zero providers share.
#pragma once

#include "core/builtin_provider.hpp"

#include <umf/memory_provider_gpu.h>

namespace umf {

// `Context` and `Device` are the API's own types, which the properties of those names have too.
template <class Context, class Device>
struct GpuPlace {
    umf_usm_memory_type_t type = UMF_MEMORY_TYPE_UNKNOWN;
    Context context = nullptr;
    Device device = {};

    // The rules of both APIs. Each has its own about the device.
    umf_result_t check() const {
        if (type != UMF_MEMORY_TYPE_HOST && type != UMF_MEMORY_TYPE_DEVICE &&
            type != UMF_MEMORY_TYPE_SHARED) {
            return fail(kInvalidArgument, "set the memory type to HOST, DEVICE or SHARED");
        }
        return context != nullptr ? kOk : fail(kInvalidArgument, "set a context in the params");
    }
};

// Make its table with `ops<Self>(true)`.
template <class Context, class Device>
class GpuProvider : public BuiltinProvider {
public:
    using Place = GpuPlace<Context, Device>;

    static constexpr size_t kUsualCacheLine = 128;

    const Place& place() const { return place_; }

    size_t cache_line_size() override { return kUsualCacheLine; }

    umf_result_t property(const void* /*pointer*/, umf_memory_property_id_t id, void* out) final {
        auto value = value_of(id);
        UMF_TRY(value);
        std::memcpy(out, value->bytes, value->size);
        return kOk;
    }

    Result<size_t> property_size(umf_memory_property_id_t id) final {
        auto value = value_of(id);
        UMF_TRY(value);
        return value->size;
    }

protected:
    explicit GpuProvider(const Place& place) : place_(place) {}

private:
    struct Value {
        const void* bytes;
        size_t size;
    };

    Result<Value> value_of(umf_memory_property_id_t id) const {
        switch (id) {
        case UMF_MEMORY_PROPERTY_POINTER_TYPE:
            return Value{&place_.type, sizeof place_.type};
        case UMF_MEMORY_PROPERTY_CONTEXT:
            return Value{&place_.context, sizeof(Context)};
        case UMF_MEMORY_PROPERTY_DEVICE:
            return Value{&place_.device, sizeof(Device)};
        default:
            return fail(kInvalidArgument, "provider \"%s\" has no property %d", name(), id);
        }
    }

    const Place place_;
};

} // namespace umf
