// Owner types for the library's handles. A failure to create or destroy fails the running test.
#pragma once

#include "support/results.hpp"

#include <umf/memory_pool.h>

#include <memory>

namespace umf::test {

struct ProviderDeleter {
    /// What the provider stands on, such as a buffer or a file. It goes after the provider.
    std::shared_ptr<void> backing;
    void operator()(umf_memory_provider_handle_t provider);
};

template <auto Destroy>
struct DestroyWith {
    template <class Object>
    void operator()(Object* object) const {
        EXPECT_OK(Destroy(object));
    }
};

/// Owns any handle, for example `Owned<umf_memspace_t, umfMemspaceDestroy>`.
template <class Object, auto Destroy>
using Owned = std::unique_ptr<Object, DestroyWith<Destroy>>;

using Provider = std::unique_ptr<umf_memory_provider_t, ProviderDeleter>;
using Pool = Owned<umf_memory_pool_t, umfPoolDestroy>;

Provider make_provider(const umf_memory_provider_ops_t* ops, const void* params,
                       std::shared_ptr<void> backing = {});

Pool make_pool(const umf_memory_pool_ops_t* ops, umf_memory_provider_handle_t provider,
               const void* params = nullptr, umf_pool_create_flags_t flags = 0);

/// The pool whose region has this address, or null.
umf_memory_pool_handle_t pool_of(const void* ptr);

size_t usable_size(const Pool& pool, const void* ptr);

/// Polls the pool's fences, and gives the number of blocks that still wait.
size_t pending_blocks(const Pool& pool);

} // namespace umf::test
