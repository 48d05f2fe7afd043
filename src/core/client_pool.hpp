#pragma once

#include "core/pool.hpp"

namespace umf {

// A client's ops table as a Pool. Each call of the API makes one call to the member of the same
// meaning, and another only after memory has been reclaimed.
class ClientPool final : public Pool {
public:
    // The table is of the present version.
    ClientPool(const umf_memory_pool_ops_t& ops, Provider& provider);

    // With tracking, the client is given a stand-in for the provider. Gives the table's state.
    Result<void*> initialize(const void* params);

    // For a pool whose table must get no finalize.
    void abandon_state() { initialized_ = false; }

    umf_result_t usable_size(const void* pointer, size_t* out) override;
    size_t good_size(size_t size) override { return inner_ ? inner_->good_size(size) : size; }
    umf_result_t last_allocation_error() override;
    umf_result_t name(const char** out) override;
    umf_result_t control(const ctl::Query& query) override;
    bool knows_arguments_of(const ctl::Query& query) const override;
    Pool& block_keeper() override { return inner_ != nullptr ? *inner_ : *this; }
    PoolUsage usage() override { return {allocation_count_, regions().bytes(), 0}; }
    bool uses_regions() const override { return regions_.tracked(); }

private:
    template <class Call>
    Result<void*> ask(Call call, int change_in_count);

    Result<void*> allocate(size_t size, size_t alignment) override;
    Result<void*> allocate_aligned(size_t size, size_t alignment) override;
    Result<void*> allocate_zeroed(size_t count, size_t size) override;
    Result<void*> reallocate(void* pointer, size_t size) override;
    umf_result_t deallocate(void* pointer) override;
    umf_result_t trim_to(size_t keep) override;
    bool give_back_unused(Reclaim step) override;
    umf_result_t finalize() override;

    const umf_memory_pool_ops_t ops_;
    void* state_ = nullptr;
    bool initialized_ = false;
    // The state, if the table shows that it is a built-in pool.
    Pool* inner_ = nullptr;
    std::atomic<size_t> allocation_count_{0};
    Provider stand_in_;
};

} // namespace umf
