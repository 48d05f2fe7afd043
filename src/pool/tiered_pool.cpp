// One pool over an ordered list of pools. It has no memory of its own.
#include "core/api_calls.hpp"
#include "core/block_contents.hpp"
#include "core/pool_table.hpp"
#include "heap/slab_heap.hpp"
#include "ipc/importer.hpp"
#include "observe/statistics.hpp"
#include "utils/os/system.hpp"

#include <umf/ext/tiers.h>

namespace umf {
namespace {

constexpr uint64_t kPeriodMs = 50;
// Up to this, an aligned request is as hard to serve as one of the rounded size.
constexpr size_t kNaturalAlignment = 4 * kKiB;

class TieredPool final : public Pool {
public:
    struct Parameters : Params<Parameters> {
        static constexpr const char* kDefaultName = "tiered";

        std::span<const umf_memory_pool_handle_t> tiers;
        umfx_tiered_pool_params_t options{};
    };

    static Result<Owned<TieredPool>> create(Provider& provider, const Parameters& params) {
        auto pool = make<TieredPool>(provider);
        UMF_TRY(pool);
        UMF_TRY((*pool)->start(params));
        return pool;
    }

    static Result<TieredPool*> of(umf_memory_pool_handle_t handle) {
        if (!from(handle)->has_parts()) {
            return fail(kInvalidArgument, "the pool was not made by umfxTieredPoolCreate");
        }
        return static_cast<TieredPool*>(from(handle));
    }

    explicit TieredPool(Provider& provider) : Pool(provider) {}

    void take_ownership() { owns_tiers_ = true; }

    // The first tier's cache has been tried already, if it is this pool's too.
    void* malloc(size_t size) override {
        for (Tier* tier = tiers_.begin(); tier != end_of_ordered_; ++tier) {
            if (size <= tier->largest) [[likely]] {
                if (void* block = nullptr; tier->heap && tier->heap->try_allocate(size, block)) {
                    return block;
                }
                if (!tier->refusals.covers(size)) {
                    return malloc_from(*tier, size);
                }
            }
        }
        return aligned_or_plain(size, 0);
    }

    umf_result_t free(void* pointer) override {
        // A block in no slab is for no cache.
        const heap::Slab* slab = heap::page_map.peek(address_of(pointer));
        for (const Tier* tier = tiers_.begin(); slab != nullptr && tier != tiers_.end(); ++tier) {
            if (tier->heap != nullptr && tier->heap == slab->heap() &&
                tier->heap->try_free(pointer)) {
                return kOk;
            }
        }
        return deallocate(pointer);
    }

    void* aligned_malloc(size_t size, size_t alignment) override {
        return std::has_single_bit(alignment) ? aligned_or_plain(size, alignment)
                                              : answer(fail_alignment(alignment));
    }

    void* calloc(size_t count, size_t size) override {
        const size_t bytes = saturating_product(count, size);
        return answer(place(bytes, 0, [&](Pool& pool) { return zeroed_from(pool, bytes); }));
    }

    void* realloc(void* pointer, size_t size) override {
        return pointer != nullptr ? answer(reallocate(pointer, size)) : malloc(size);
    }

    Result<void*> move(void* pointer, size_t index) {
        if (index >= tiers_.size()) {
            return fail(kInvalidArgument, "the pool has %zu tiers, and so none numbered %zu",
                        tiers_.size(), index);
        }
        auto block = block_at(pointer);
        UMF_TRY(block);
        Pool& to = *tiers_[index].pool;
        if (&to == block->pool) {
            return pointer;
        }
        const size_t size = block->range.size;
        const size_t alignment = heap::alignment_of(block->range.base | size | kNaturalAlignment);
        return relocate(*block, to, block_from(to, size, alignment), size);
    }

    Result<size_t> index_of(const void* pointer) const {
        // One tier may stand on a block of another.
        const Pool* innermost = from(find_pool(pointer));
        auto found = std::find(parts_.begin(), parts_.end(), innermost);
        if (found == parts_.end()) {
            found = std::find_if(parts_.begin(), parts_.end(),
                                 [&](Pool* part) { return part->regions().contains(pointer); });
        }
        if (found == parts_.end()) {
            return fail(kInvalidArgument, "%p is in no tier of this pool", pointer);
        }
        return static_cast<size_t>(found - parts_.begin());
    }

private:
    struct Tier {
        Pool* pool = nullptr;
        // Unless it is the tiered pool's own.
        heap::SlabHeap* heap = nullptr;
        size_t largest = SIZE_MAX;
        unsigned weight = 0;
        Refusals refusals;
    };

    struct Located {
        Pool* pool = nullptr;
        Range range;
    };

    umf_result_t start(const Parameters& params) {
        UMF_TRY(tiers_.start_with(params.tiers.size()));
        const umfx_tiered_pool_params_t& options = params.options;
        for (size_t index = 0; index < tiers_.size(); ++index) {
            Pool* pool = from(params.tiers[index]);
            if (!pool->regions().tracked() || !pool->uses_regions() || &pool->whole() != pool ||
                std::count(list_.begin(), list_.end(), pool) != 0) {
                return fail(kInvalidArgument,
                            "tier %zu must be a tracked pool that is neither tiered nor a tier "
                            "already; for two tiered pools, make two pools over one provider",
                            index);
            }
            UMF_TRY(list_.push_back(pool));
            Tier& tier = tiers_[index];
            tier.pool = pool;
            tier.heap = pool->cached_heap();
            tier.weight = options.weights != nullptr ? options.weights[index] : 0;
            weighted_ |= tier.weight != 0;
            if (options.max_block_sizes != nullptr && options.max_block_sizes[index] != 0) {
                tier.largest = options.max_block_sizes[index];
            }
        }
        if (options.weights != nullptr && !weighted_) {
            return fail(kInvalidArgument, "at least one tier needs a weight above 0");
        }
        Tier& first = tiers_[0];
        if (!weighted_ && first.heap && first.heap->path().largest_request <= first.largest) {
            cached_heap_ = std::exchange(first.heap, nullptr);
        }
        end_of_ordered_ = weighted_ ? tiers_.begin() : tiers_.end();
        parts_ = {list_.data(), list_.size()};
        for (Tier& tier : tiers_) {
            tier.pool->become_part_of(this, &tier.refusals);
        }
        return kOk;
    }

    umf_result_t finalize() override {
        umf_result_t result = kOk;
        for (size_t index = parts_.size(); index-- != 0;) {
            parts_[index]->become_part_of(nullptr, nullptr);
            if (owns_tiers_) {
                keep_first_failure(result, ipc::close_mappings_of(*parts_[index]));
                keep_first_failure(result, parts_[index]->destroy());
            }
        }
        return result;
    }

    void* answer(Result<void*> block) {
        if (!block) {
            set_last_error(block.code());
        }
        return block.value_or(nullptr);
    }

    // A pool may answer a request for nothing with NULL.
    static Result<void*> outcome(Pool& pool, void* block, size_t size) {
        if (block != nullptr || size == 0) {
            return block;
        }
        const umf_result_t cause = pool.last_allocation_error();
        return cause != kOk ? cause : kOutOfMemory;
    }

    static Result<void*> block_from(Pool& pool, size_t size, size_t alignment) {
        return outcome(
            pool, alignment != 0 ? pool.aligned_malloc(size, alignment) : pool.malloc(size), size);
    }

    static Result<void*> zeroed_from(Pool& pool, size_t size) {
        auto block = outcome(pool, pool.calloc(1, size), size);
        if (block.code() != kNotSupported || !(block = block_from(pool, size, 0))) {
            return block;
        }
        const umf_result_t zeroed = zero_block(pool.regions(), {address_of(*block), size}, {});
        if (zeroed != kOk) {
            report_cleanup(pool.free(*block));
            return zeroed;
        }
        return block;
    }

    static void note_refusal(Tier& tier, size_t size, umf_result_t cause) {
        if (!is_bad_request(cause)) {
            tier.refusals.record(size);
            // Only a request polls its fences.
            if (tier.pool->pending_frees() != 0) {
                tier.refusals.note_room(false);
            }
        }
    }

    // For the tier that is expected to have room.
    UMF_NOINLINE void* malloc_from(Tier& tier, size_t size) {
        if (&tier != tiers_.begin()) {
            keep_time();
        }
        void* block = tier.pool->malloc(size);
        if (block != nullptr || size == 0) [[likely]] {
            return block;
        }
        const umf_result_t cause = outcome(*tier.pool, nullptr, size).code();
        note_refusal(tier, size, cause);
        return aligned_or_plain(size, 0, &tier, cause);
    }

    UMF_NOINLINE void* aligned_or_plain(size_t size, size_t alignment,
                                        const Tier* refuser = nullptr, umf_result_t cause = kOk) {
        return answer(place(size, alignment, [&](Pool& pool) {
            return refuser != nullptr && &pool == refuser->pool ? cause
                                                                : block_from(pool, size, alignment);
        }));
    }

    Result<void*> allocate(size_t size, size_t alignment) override {
        return aligned_or_plain(size, alignment);
    }

    // The tier that is furthest behind its share.
    Tier* most_wanting(size_t size) {
        Tier* best = nullptr;
        double least = 0;
        for (Tier& tier : tiers_) {
            if (tier.weight != 0 && size <= tier.largest && !tier.refusals.covers(size)) {
                const size_t bytes = tier.pool->live_bytes().now() + size / 2;
                const double fill = static_cast<double>(bytes) / tier.weight;
                if (best == nullptr || fill < least) {
                    best = &tier;
                    least = fill;
                }
            }
        }
        return best;
    }

    // Asks each tier at most once. Those that are thought to be full come last.
    template <class Attempt>
    Result<void*> place(size_t size, size_t alignment, Attempt attempt) {
        const size_t unit = std::max<size_t>(alignment, 1);
        const size_t room = rounding_overflows(size, unit) ? SIZE_MAX : round_up(size, unit);
        Result<void*> block = kOutOfMemory;
        uint64_t asked = 0;
        const auto ask = [&](Tier& tier) {
            const uint64_t bit = uint64_t{1} << (&tier - tiers_.begin());
            if (size > tier.largest || (std::exchange(asked, asked | bit) & bit) != 0) {
                return false;
            }
            block = attempt(*tier.pool);
            if (!block && alignment <= kNaturalAlignment) {
                note_refusal(tier, room, block.code());
            }
            return static_cast<bool>(block);
        };
        for (size_t round = 0; weighted_ && round < tiers_.size(); ++round) {
            if (Tier* tier = most_wanting(room); tier != nullptr && ask(*tier)) {
                return block;
            }
        }
        for (Tier& tier : tiers_) {
            if (tier.refusals.covers(room)) {
                keep_time();
            }
            if (!tier.refusals.covers(room) && ask(tier)) {
                return block;
            }
        }
        if (std::none_of(tiers_.begin(), tiers_.end(), ask) && asked == 0) {
            // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): Pool::calloc is not the C library's.
            return fail(kOutOfMemory, "%zu bytes are above every tier's largest block size", size);
        }
        return block;
    }

    void keep_time() {
        const uint64_t now = os::monotonic_milliseconds();
        if (now >= period_end_ms_.load(std::memory_order_relaxed)) [[unlikely]] {
            period_end_ms_.store(now + kPeriodMs, std::memory_order_relaxed);
            for (Tier& tier : tiers_) {
                tier.refusals.start_period();
            }
        }
    }

    Result<Pool*> owner_of(const void* pointer) const {
        auto index = pointer != nullptr ? index_of(pointer) : size_t{0};
        UMF_TRY(index);
        return parts_[*index];
    }

    Result<Located> block_at(const void* pointer) const {
        auto owner = owner_of(pointer);
        UMF_TRY(owner);
        Pool& keeper = (*owner)->block_keeper();
        Range block{address_of(pointer), 0};
        UMF_TRY(keeper.knows_blocks() ? keeper.find_block(pointer, false).store(&block)
                                      : keeper.usable_size(pointer, &block.size));
        if (block.pointer() != pointer) {
            return heap::fail_not_live(address_of(pointer), heap::Access::Withdraw);
        }
        return Located{*owner, block};
    }

    // Frees the old block, or after a failure the new one.
    static Result<void*> relocate(const Located& old, Pool& to, Result<void*> block, size_t size) {
        UMF_TRY(block);
        const umf_result_t copied =
            copy_between(old.pool->regions(), {old.range.base, std::min(size, old.range.size)},
                         to.regions(), *block);
        report_cleanup(copied == kOk ? old.pool->free(old.range.pointer()) : to.free(*block));
        return copied == kOk ? block : copied;
    }

    Result<void*> reallocate(void* pointer, size_t size) override {
        if (size == 0) {
            UMF_TRY(free(pointer));
            return nullptr;
        }
        auto old = block_at(pointer);
        UMF_TRY(old);
        if (heap::FastPath::may_stay(size, old->range.size)) {
            // To the tier's watcher it is a new block.
            UMF_TRY(old->pool->tell_freed(pointer, [] { return kOk; }));
            return old->pool->tell_allocated(pointer, size);
        }
        auto block = place(size, 0, [&](Pool& pool) -> Result<void*> {
            if (&pool == old->pool) {
                auto resized = outcome(pool, pool.realloc(pointer, size), size);
                if (resized.code() != kNotSupported) {
                    return resized;
                }
            }
            return relocate(*old, pool, block_from(pool, size, 0), size);
        });
        return block || size > old->range.size ? block : pointer;
    }

    UMF_NOINLINE umf_result_t deallocate(void* pointer) override {
        if (std::any_of(tiers_.begin(), tiers_.end(),
                        [](const Tier& tier) { return tier.refusals.any(); })) {
            keep_time();
        }
        if (Pool* found = from(find_pool(pointer)); found != nullptr && &found->whole() == this)
            [[likely]] {
            return found->free(pointer);
        }
        auto owner = owner_of(pointer);
        return owner ? (*owner)->free(pointer) : owner.code();
    }

    umf_result_t free_when(void* pointer, Owned<Fence>& work) override {
        auto owner = owner_of(pointer);
        return owner ? (*owner)->free_when(pointer, work) : owner.code();
    }

    umf_result_t usable_size(const void* pointer, size_t* out) override {
        auto owner = owner_of(pointer);
        return owner ? (*owner)->usable_size(pointer, out) : owner.code();
    }

    size_t good_size(size_t size) override {
        size_t least = SIZE_MAX;
        for (const Tier& tier : tiers_) {
            const size_t limit = size <= tier.largest ? tier.largest : SIZE_MAX;
            least = std::min({least, limit, tier.pool->good_size(size)});
        }
        return least;
    }

    // The preferred tiers keep theirs first.
    umf_result_t trim_to(size_t keep) override {
        umf_result_t result = kOk;
        for (Pool* part : parts_) {
            const umf_result_t trimmed = part->trim(keep);
            keep_first_failure(result, trimmed == kNotSupported ? kOk : trimmed);
            const size_t reserved = part->regions().bytes();
            keep -= std::min(keep, reserved - std::min(reserved, part->live_bytes().now()));
        }
        return result;
    }

    umf_result_t control(const ctl::Query& query) override {
        if (query.is("tiers.count")) {
            return query.read_only(tiers_.size());
        }
        if (query.is("stats.used_memory") || query.is("stats.reserved_memory")) {
            const umfx_pool_stats_t stats = gather_statistics(*this);
            return query.read_only(query.is("stats.used_memory") ? stats.live_bytes
                                                                 : stats.reserved_bytes);
        }
        ctl::Query inner(query);
        const auto index = inner.enter("tiers") ? inner.take_index() : std::nullopt;
        if (!index) {
            return kInvalidPath;
        }
        return *index < tiers_.size()
                   ? answer_with_statistics(*parts_[*index], inner)
                   : fail(kInvalidArgument, "the pool has only %zu tiers", tiers_.size());
    }

    // The tiers count the blocks.
    PoolUsage usage() override { return {}; }
    bool uses_regions() const override { return false; }

    Vector<Tier> tiers_;
    // Tiers from here on are not simply tried in order.
    Tier* end_of_ordered_ = nullptr;
    Vector<Pool*> list_;
    bool weighted_ = false;
    bool owns_tiers_ = false;
    std::atomic<uint64_t> period_end_ms_{0};
};

} // namespace
} // namespace umf

using namespace umf;

UMF_PUBLIC umf_result_t umfxTieredPoolCreate(const umf_memory_pool_handle_t* tiers, size_t count,
                                             const umfx_tiered_pool_params_t* params,
                                             umf_memory_pool_handle_t* pool) {
    if (count == 0 || count > UMFX_MAX_TIERS) {
        return fail(kInvalidArgument, "a pool has 1 to %d tiers, not %zu", UMFX_MAX_TIERS, count);
    }
    if (tiers == nullptr || pool == nullptr || std::count(tiers, tiers + count, nullptr) != 0) {
        return fail_null();
    }
    api::ensure_initialized();
    TieredPool::Parameters typed;
    typed.tiers = {tiers, count};
    typed.options = params != nullptr ? *params : typed.options;
    if (typed.options.name != nullptr) {
        typed.name.assign(typed.options.name);
    }
    auto made =
        Pool::create(*PoolTable::of<TieredPool>(), Pool::from(tiers[0])->provider(), &typed, 0);
    if (made && typed.options.owns_tiers) {
        static_cast<TieredPool*>(*made)->take_ownership();
    }
    return made.store(pool);
}

UMF_PUBLIC umf_result_t umfxTieredPoolTierOf(umf_memory_pool_handle_t pool, const void* ptr,
                                             size_t* tier) {
    if (pool == nullptr || ptr == nullptr || tier == nullptr) {
        return fail_null();
    }
    auto tiered = TieredPool::of(pool);
    return tiered ? (*tiered)->index_of(ptr).store(tier) : tiered.code();
}

UMF_PUBLIC umf_result_t umfxTieredPoolMove(umf_memory_pool_handle_t pool, void* ptr, size_t tier,
                                           void** moved) {
    if (pool == nullptr || ptr == nullptr || moved == nullptr) {
        return fail_null();
    }
    auto tiered = TieredPool::of(pool);
    return tiered ? (*tiered)->move(ptr, tier).store(moved) : tiered.code();
}
