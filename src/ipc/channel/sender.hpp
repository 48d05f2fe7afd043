#pragma once

#include "ipc/channel/outlet.hpp"

namespace umf::ipc::channel {

class Sender final : public End {
public:
    static constexpr Role kRole = Role::Sender;

    static Result<End*> open(const char* name, const umfx_channel_options_t& options);
    Sender(uint32_t depth, bool to_all, bool latest)
        : End(kRole), depth_(depth), to_all_(to_all), latest_(latest) {}
    ~Sender() override;

    Result<void*> allocate(Pool& pool, size_t size, int64_t timeout_ms);
    umf_result_t send(const Outgoing& message, int64_t timeout_ms);

    // Those of every sender in the process, but for what one of them is waiting for. Hold no lock.
    static void free_spare_blocks(Pool& pool, const Sender* waiting = nullptr, size_t size = 0);

private:
    using Blocks = List<ReusedBlock, &ReusedBlock::link>;

    // Declare it before taking the lock. It frees the blocks that their pools still have.
    struct Unwanted : Blocks {
        ~Unwanted();
    };

    umf_result_t try_send(const Outgoing& message, Source& source, bool& was_reused)
        UMF_REQUIRES(mutex_);
    umf_result_t choose_outlets(bool same_receiver) UMF_REQUIRES(mutex_);
    ReusedBlock* find_reused(const Outgoing& message) UMF_REQUIRES(mutex_);
    void collect(bool all) UMF_REQUIRES(mutex_);
    void* take_spare(Pool& pool, size_t size, bool thorough);
    void move(ReusedBlock& block, ReusedBlock::Place place) UMF_REQUIRES(mutex_);
    void discard(ReusedBlock& block, Blocks& unwanted) UMF_REQUIRES(mutex_);
    Blocks& list_of(ReusedBlock::Place place) UMF_REQUIRES(mutex_) {
        return blocks_[static_cast<size_t>(place)];
    }

    void peers_changed() override UMF_REQUIRES(mutex_);
    bool tidy() override UMF_REQUIRES(mutex_);
    void stop() override;
    void count(umfx_channel_stats_t& stats) override UMF_REQUIRES(mutex_);

    const uint32_t depth_;
    const bool to_all_;
    const bool latest_;
    Vector<Owned<Outlet>> outlets_ UMF_GUARDED_BY(mutex_);
    // For the message at hand. It has room for all outlets.
    Vector<Outlet*> chosen_ UMF_GUARDED_BY(mutex_);
    size_t next_outlet_ UMF_GUARDED_BY(mutex_) = 0;
    uint64_t last_receiver_ UMF_GUARDED_BY(mutex_) = 0;
    // Some receiver has no outlet, for lack of memory.
    bool incomplete_ UMF_GUARDED_BY(mutex_) = false;
    HashTable<ReusedBlock, uint64_t> with_caller_ UMF_GUARDED_BY(mutex_);
    // By their places.
    Blocks blocks_[3] UMF_GUARDED_BY(mutex_);
};

} // namespace umf::ipc::channel
