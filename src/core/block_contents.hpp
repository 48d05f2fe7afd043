// Writing to blocks, which only calloc and realloc do. Memory that the host can't write goes
// through the provider's own fill and copy, or is refused.
#pragma once

#include "core/builtin_provider.hpp"
#include "core/regions.hpp"

namespace umf {

inline bool host_can_write(Regions& regions, const void* block) {
    const auto stated = regions.provider().traits().host_accessible;
    return stated ? *stated : regions.host_can_write(block);
}

inline Result<BuiltinProvider*> provider_that_writes(Regions& regions) {
    if (BuiltinProvider* builtin = regions.provider().builtin()) {
        return builtin;
    }
    return fail(kNotSupported,
                "the host can't write this memory, so there is no calloc or realloc");
}

inline umf_result_t zero_bytes(Regions& regions, Range range) {
    if (range.size == 0 || host_can_write(regions, range.pointer())) [[likely]] {
        std::memset(range.pointer(), 0, range.size);
        return kOk;
    }
    auto provider = provider_that_writes(regions);
    return provider ? (*provider)->fill_with_zeros(range) : provider.code();
}

inline umf_result_t copy_bytes(Regions& regions, void* to, const void* from, size_t size) {
    if (host_can_write(regions, to) && host_can_write(regions, from)) [[likely]] {
        std::memcpy(to, from, size);
        return kOk;
    }
    auto provider = provider_that_writes(regions);
    return provider ? (*provider)->copy(to, from, size) : provider.code();
}

} // namespace umf
