// Stream-ordered allocation. Each stream owns a lane, which is a scalable pool whose free memory
// only that stream's earlier work may still be using. So a free on that stream needs no event.
// Memory reaches another stream in three ways: through the provider, whose free waits for the
// device; with a whole lane, after its owner's work; or when it was freed behind a fence.
#pragma once

#include "core/pool.hpp"
#include "provider/cuda/fence.hpp"

#include <span>

struct umfx_cuda_stream_pool_t {};

namespace umf::cuda {

class alignas(kCacheLine) StreamPool : public umfx_cuda_stream_pool_t,
                                       public metadata::Object,
                                       Pinned {
public:
    static Result<Owned<StreamPool>> create(Provider& provider);
    StreamPool(Provider& provider, CUcontext context) : provider_(provider), context_(context) {}

    // Deletes the object, whatever the result.
    umf_result_t destroy();

    umf_result_t allocate(size_t size, CUstream stream, void** out);
    umf_result_t free(void* block, CUstream stream);
    umf_result_t free(void* block, std::span<const CUstream> streams);
    umf_result_t trim();

private:
    // Handles are reused while a destroyed stream's work still runs; ids never are.
    using StreamId = unsigned long long;
    static constexpr StreamId kNobody = ~StreamId{0};
    static constexpr size_t kMostLanes = 256;

    struct Lane;

    std::span<Lane* const> lanes() const { return {lanes_, lane_count_.load()}; }
    Lane* hinted_lane(StreamId id) const;
    Lane* lane_of(const void* block) const;
    Result<Lane*> provide_lane(CUstream stream, StreamId id);
    Result<Lane*> add_lane(StreamId id);
    Result<Lane*> seize_lane(StreamId id);
    umf_result_t release_idle_memory();
    void note_drained(Lane& lane, uint64_t traffic, CUstream stream, StreamId id);

    Provider& provider_;
    CUcontext context_;
    // By id, modulo the size. An entry may be any lane or none.
    std::atomic<Lane*> hints_[kMostLanes] = {};
    // Lanes are only ever added, under the mutex, which also guards changes of owner.
    Lane* lanes_[kMostLanes] = {};
    std::atomic<size_t> lane_count_{0};
    Mutex mutex_;
    size_t next_victim_ = 0;
};

} // namespace umf::cuda
