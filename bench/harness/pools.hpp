// The allocators under test. Each has allocate(size) and free(block), and fails loudly.
#pragma once

#include "harness/harness.hpp"

#include <umf/memory_pool.h>

namespace umf::bench {

umf_memory_provider_handle_t create_os_provider(umf_memory_visibility_t visibility);

/// A pool with default parameters.
class Pool {
public:
    /// Over an OS provider of its own.
    explicit Pool(const umf_memory_pool_ops_t* ops,
                  umf_memory_visibility_t visibility = UMF_MEM_MAP_PRIVATE);
    Pool(const umf_memory_pool_ops_t* ops, umf_memory_provider_handle_t provider,
         umf_pool_create_flags_t flags = UMF_POOL_CREATE_FLAG_NONE);
    Pool(const Pool&) = delete;
    Pool& operator=(const Pool&) = delete;
    ~Pool() { check(umfPoolDestroy(pool_)); }

    umf_memory_pool_handle_t get() const { return pool_; }
    void* allocate(size_t size) const { return check(umfPoolMalloc(pool_, size)); }
    void* allocate(size_t size, size_t alignment) const {
        return check(umfPoolAlignedMalloc(pool_, size, alignment));
    }
    void free(void* block) const { check(umfPoolFree(pool_, block)); }

private:
    umf_memory_pool_handle_t pool_ = nullptr;
};

/// The malloc and free of a peer's library.
class PeerHeap {
public:
    PeerHeap(const char* library, const char* malloc_name, const char* free_name)
        : malloc_(reinterpret_cast<decltype(malloc_)>(peer_function(library, malloc_name))),
          free_(reinterpret_cast<decltype(free_)>(peer_function(library, free_name))) {}

    void* allocate(size_t size) const { return check(malloc_(size)); }
    void free(void* block) const { free_(block); }

private:
    void* (*malloc_)(size_t);
    void (*free_)(void*);
};

struct Mimalloc : PeerHeap {
    Mimalloc() : PeerHeap("libmimalloc.so.2", "mi_malloc", "mi_free") {}
};

template <const umf_memory_pool_ops_t* (*ops)()>
struct DefaultPool : Pool {
    DefaultPool() : Pool(ops()) {}
};

/// Writes a byte to each new block, as a program that uses its memory would.
template <class Allocator>
struct Touching : Allocator {
    void* allocate(size_t size) const {
        void* block = Allocator::allocate(size);
        *static_cast<volatile char*>(block) = 1;
        return block;
    }
};

} // namespace umf::bench
