#pragma once

#include "heap/direct_blocks.hpp"
#include "pool/block_pool.hpp"

namespace umf {

struct DisjointParams : Params<DisjointParams> {
    static constexpr const char* kDefaultName = "disjoint";

    static umf_result_t check_min_bucket_size(size_t size) {
        return std::has_single_bit(size)
                   ? kOk
                   : fail(kInvalidArgument, "the smallest bucket, %zu, is not a power of two",
                          size);
    }

    size_t slab_min_size = 64 * kKiB;
    size_t max_poolable_size = 2 * kMiB;
    size_t capacity = 4;
    // 0 stands for the provider's cache line.
    size_t min_bucket_size = 0;
    int trace = 0;
    heap::RetentionLimit* shared_limit = nullptr;
};

// Each slab is one provider allocation; requests above the poolable size go straight through.
class DisjointPool final : public BlockPool, heap::SlabSource {
public:
    using Parameters = DisjointParams;

    static Result<Owned<DisjointPool>> create(Provider& provider, const DisjointParams& params);
    DisjointPool(Provider& provider, const DisjointParams& params);

private:
    // Derives the size classes from the parameters; the pool has no blocks yet.
    umf_result_t configure();
    umf_result_t add_class(size_t block_size);

    Result<void*> allocate(size_t size, size_t alignment) override;
    Result<void*> allocate_with_alignment(size_t size, size_t alignment);
    Result<void*> allocate_pooled(size_t size);
    Result<void*> allocate_direct(size_t size, size_t alignment);
    umf_result_t deallocate(void* pointer) override;
    umf_result_t trim_to(size_t keep) override;
    bool give_back_unused(Reclaim step) override { return slabs_.trim(0, step.thorough); }
    umf_result_t finalize() override;

    umf_result_t control(const ctl::Query& query) override;
    umf_result_t post_initialize() override;
    umf_result_t answer_for_bucket(ctl::Query query);
    template <class T>
    umf_result_t parameter_leaf(const ctl::Query& query, T& parameter);

    Result<uintptr_t> acquire_slab(size_t size) override;
    void release_slab(Range memory) override;
    umf_result_t on_slow_allocation() override { return enter_slow_path(); }

    DisjointParams params_;
    // Slabs are expected to be aligned to this.
    size_t provider_page_;
    Vector<heap::ClassSpec> classes_;
    heap::DirectBlocks direct_;
    heap::SlabHeap slabs_;
    // Defaults may change the parameters until the pool is settled.
    std::atomic<bool> settled_{false};
    bool reconfigure_ = false;
};

const umf_memory_pool_ops_t* disjoint_pool_ops();

} // namespace umf
