/** @file
 *  Options for each pool, for the constructors of umfx::pool; and the tiered pool. What is left
 *  empty keeps the C API's default, and that API documents each setting. */
#ifndef UMFX_CPP_POOLS_HPP
#define UMFX_CPP_POOLS_HPP

#include <umf/ext/adopt.h>
#include <umf/ext/cpp/core.hpp>
#include <umf/ext/tiers.h>
#include <umf/pools/pool_disjoint.h>
#include <umf/pools/pool_jemalloc.h>
#include <umf/pools/pool_proxy.h>

#include <functional>
#include <memory>
#include <vector>

namespace umfx {

/** The general heap. */
struct scalable_options {
    std::optional<std::size_t> granularity = {}; ///< The least that it asks of its provider.
    std::optional<bool> keep_all_memory = {};    ///< Only a trim or its end gives memory back.
    std::string name = {};                       ///< For statistics and control paths.

    /// @cond
    static const umf_memory_pool_ops_t* pool_ops() { return umfScalablePoolOps(); }
    auto params() const {
        detail::settings<umf_scalable_pool_params_handle_t, umfScalablePoolParamsDestroy> made(
            umfScalablePoolParamsCreate);
        made.set(umfScalablePoolParamsSetGranularity, granularity);
        made.set(umfScalablePoolParamsSetKeepAllMemory, keep_all_memory);
        made.set_text(umfScalablePoolParamsSetName, name);
        return made;
    }
    /// @endcond
};

/** Owns a cap on the unused bytes that several disjoint pools keep. It must outlive them. */
class shared_limits
    : public owner<umf_disjoint_pool_shared_limits_handle_t, umfDisjointPoolSharedLimitsDestroy> {
public:
    /** @param most_bytes the cap */
    explicit shared_limits(std::size_t most_bytes) {
        check(umfDisjointPoolSharedLimitsCreate(most_bytes, &handle_));
    }
};

/** The pool with fixed rules for its size classes, and for how much it keeps. */
struct disjoint_options {
    std::optional<std::size_t> slab_min_size = {};     ///< The least size of a slab.
    std::optional<std::size_t> max_poolable_size = {}; ///< Larger blocks go to the provider.
    std::optional<std::size_t> capacity = {};          ///< Unused slabs kept for each size.
    std::optional<std::size_t> min_bucket_size = {};   ///< The least size of a block.
    std::optional<int> trace = {};                     ///< 1 or more turns its counters on.
    std::optional<umf_disjoint_pool_shared_limits_handle_t> limits =
        {};                ///< From shared_limits::get().
    std::string name = {}; ///< For statistics and control paths.

    /// @cond
    static const umf_memory_pool_ops_t* pool_ops() { return umfDisjointPoolOps(); }
    auto params() const {
        detail::settings<umf_disjoint_pool_params_handle_t, umfDisjointPoolParamsDestroy> made(
            umfDisjointPoolParamsCreate);
        made.set(umfDisjointPoolParamsSetSlabMinSize, slab_min_size);
        made.set(umfDisjointPoolParamsSetMaxPoolableSize, max_poolable_size);
        made.set(umfDisjointPoolParamsSetCapacity, capacity);
        made.set(umfDisjointPoolParamsSetMinBucketSize, min_bucket_size);
        made.set(umfDisjointPoolParamsSetTrace, trace);
        made.set(umfDisjointPoolParamsSetSharedLimits, limits);
        made.set_text(umfDisjointPoolParamsSetName, name);
        return made;
    }
    /// @endcond
};

/** jemalloc's heap. */
struct jemalloc_options {
    std::optional<std::size_t> arenas = {}; ///< Their number.
    std::string name = {};                  ///< For statistics and control paths.

    /// @cond
    static const umf_memory_pool_ops_t* pool_ops() { return umfJemallocPoolOps(); }
    auto params() const {
        detail::settings<umf_jemalloc_pool_params_handle_t, umfJemallocPoolParamsDestroy> made(
            umfJemallocPoolParamsCreate);
        made.set(umfJemallocPoolParamsSetNumArenas, arenas);
        made.set_text(umfJemallocPoolParamsSetName, name);
        return made;
    }
    /// @endcond
};

/** The pool that passes each request to its provider. */
struct proxy_options {
    /// @cond
    static const umf_memory_pool_ops_t* pool_ops() { return umfProxyPoolOps(); }
    static std::unique_ptr<char> params() { return nullptr; }
    /// @endcond
};

/** The pool for memory that other code allocated; see adopt(). */
struct adoption_options {
    /// @cond
    static const umf_memory_pool_ops_t* pool_ops() { return umfxAdoptionPoolOps(); }
    static std::unique_ptr<char> params() { return nullptr; }
    /// @endcond
};

/** Makes other code's memory a live block, as umfxPoolAdopt() does.
 *  @param taker a pool made with adoption_options
 *  @param memory its start
 *  @param size its bytes
 *  @param ownership whether the block's end frees the memory
 *  @return the block */
inline block adopt(const pool& taker, void* memory, std::size_t size,
                   umfx_ownership_t ownership = UMFX_OWNERSHIP_BORROWED) {
    check(umfxPoolAdopt(taker.get(), memory, size, ownership));
    return block::take_over(memory, size);
}

/** How a tiered_pool chooses. Each list is empty, or has an entry for each tier. */
struct tiered_options {
    std::vector<unsigned> weights = {};            ///< Shares of the bytes, in place of an order.
    std::vector<std::size_t> max_block_sizes = {}; ///< 0 for no limit.
    std::string name = {};                         ///< For statistics and control paths.
};

/** Owns a pool that sends each request to the first of other pools with room. */
class tiered_pool : public pool {
public:
    /** Owns nothing. */
    tiered_pool() noexcept = default;
    /** Creates it over pools that stay the caller's.
     *  @param tiers the preferred one first; they must outlive this
     *  @param options how it chooses */
    explicit tiered_pool(std::initializer_list<std::reference_wrapper<const pool>> tiers,
                         const tiered_options& options = {}) {
        create(tiers, options, false);
    }
    /** Creates it over pools that it then owns.
     *  @param tiers the preferred one first; each is left empty, unless creation fails
     *  @param options how it chooses */
    explicit tiered_pool(std::vector<pool>&& tiers, const tiered_options& options = {}) {
        create(tiers, options, true);
        for (pool& tier : tiers) {
            static_cast<void>(tier.release());
        }
    }

    /** @param ptr any address in a block of this pool
     *  @return the place of its tier, from 0 */
    std::size_t tier_of(const void* ptr) const {
        return detail::result_of<std::size_t>(umfxTieredPoolTierOf, get(), ptr);
    }
    /** Moves a block with its contents, as umfxTieredPoolMove() does.
     *  @param moved gets the new address; as it was if this throws
     *  @param tier its place, from 0 */
    void move_to(block& moved, std::size_t tier) const {
        void* ptr = detail::result_of<void*>(umfxTieredPoolMove, get(), moved.get(), tier);
        const std::size_t size = moved.size();
        static_cast<void>(moved.release());
        moved = block::take_over(ptr, size);
    }

private:
    template <class Pools>
    void create(const Pools& tiers, const tiered_options& options, bool owns) {
        const auto per_tier = [&](const auto& list) {
            if (!list.empty() && list.size() != tiers.size()) {
                throw std::system_error(UMF_RESULT_ERROR_INVALID_ARGUMENT,
                                        "give a weight or a size for every tier, or for none");
            }
            return list.empty() ? nullptr : list.data();
        };
        std::vector<umf_memory_pool_handle_t> handles;
        for (const pool& tier : tiers) {
            handles.push_back(tier.get());
        }
        umfx_tiered_pool_params_t params{};
        params.weights = per_tier(options.weights);
        params.max_block_sizes = per_tier(options.max_block_sizes);
        params.name = options.name.empty() ? nullptr : options.name.c_str();
        params.owns_tiers = owns;
        check(umfxTieredPoolCreate(handles.data(), handles.size(), &params, &handle_));
    }
};

} // namespace umfx

#endif
