// A pool, with the means to reach its blocks' bytes.
#pragma once

#include <umf/memory_pool.h>

#include <cstring>
#include <functional>
#include <memory>
#include <string>

namespace umf::tool {

// Throws the library's reason for a failure.
void check(umf_result_t result);

template <class Object>
using Owned = std::unique_ptr<Object, umf_result_t (*)(Object*)>;

struct Memory {
    using Copy = std::function<void(void* to, const void* from, size_t size)>;

    Memory(const umf_memory_provider_ops_t* provider_ops, const void* params,
           const umf_memory_pool_ops_t* pool_ops);

    Owned<umf_memory_provider_t> provider{nullptr, umfMemoryProviderDestroy};
    Owned<umf_memory_pool_t> pool{nullptr, umfPoolDestroy};
    Copy write = std::memcpy;
    Copy read = std::memcpy;
};

// Anonymous if the name is empty.
Memory shared_memory(const std::string& name);
Memory file_memory(const std::string& path);
Memory private_memory(const umf_memory_pool_ops_t* pool_ops);

} // namespace umf::tool
