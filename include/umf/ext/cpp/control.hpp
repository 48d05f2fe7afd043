/** @file
 *  Budgets, statistics and observers. */
#ifndef UMFX_CPP_CONTROL_HPP
#define UMFX_CPP_CONTROL_HPP

#include <umf/ext/budget.h>
#include <umf/ext/cpp/core.hpp>
#include <umf/ext/observer.h>
#include <umf/ext/stats.h>

#include <functional>
#include <vector>

namespace umfx {

/** Owns a reference to a cap on the bytes that providers give out. See umf/ext/budget.h. */
class budget : public owner<umfx_budget_handle_t, umfxBudgetRelease> {
public:
    /** Owns nothing. */
    budget() noexcept = default;
    /** @param limit the cap in bytes */
    explicit budget(std::size_t limit) { check(umfxBudgetCreate(limit, &handle_)); }
    /** @param name of a budget that was made by setting `umf.budget.NAME.limit`
     *  @return that budget */
    static budget find(const std::string& name) {
        budget found;
        check(umfxBudgetFind(name.c_str(), &found.handle_));
        return found;
    }

    /** Puts a provider under this budget, as umfxMemoryProviderSetBudget() does.
     *  @param source keeps a reference of its own */
    void cover(const provider& source) const {
        check(umfxMemoryProviderSetBudget(source.get(), get()));
    }
    /** Puts a pool's provider under this budget, and so all the pools over that provider.
     *  @param source any pool; for a tiered one, that is its first tier's provider */
    void cover(const pool& source) const {
        check(umfxMemoryProviderSetBudget(
            detail::result_of<umf_memory_provider_handle_t>(umfPoolGetMemoryProvider, source.get()),
            get()));
    }
    /** @param limit the new cap, as for umfxBudgetSetLimit() */
    void set_limit(std::size_t limit) const { check(umfxBudgetSetLimit(get(), limit)); }
    /** @return its figures */
    umfx_budget_stats_t stats() const {
        return detail::result_of<umfx_budget_stats_t>(umfxBudgetGetStats, get());
    }
};

/** A budget's last resort, for as long as this lives. No allocation under the budget may be under
 *  way when it ends. */
class budget_callback {
public:
    /** @param watched must outlive this, and have no other callback
     *  @param make_room gets the missing bytes, and tells whether to try again. An exception
     *  from it counts as false */
    budget_callback(const budget& watched, std::function<bool(std::size_t)> make_room)
        : budget_(watched.get()), make_room_(std::move(make_room)) {
        check(umfxBudgetSetCallback(budget_, call, this));
    }
    /** A temporary budget would be gone first. */
    budget_callback(budget&&, std::function<bool(std::size_t)>) = delete;
    budget_callback(const budget_callback&) = delete;
    budget_callback& operator=(const budget_callback&) = delete;
    ~budget_callback() { umfxBudgetSetCallback(budget_, nullptr, nullptr); }

private:
    static int call(void* self, std::size_t missing) noexcept try {
        return static_cast<budget_callback*>(self)->make_room_(missing) ? 1 : 0;
    } catch (...) {
        return 0;
    }

    umfx_budget_handle_t budget_;
    std::function<bool(std::size_t)> make_room_;
};

/** @param source any pool
 *  @return its figures */
inline umfx_pool_stats_t stats(const pool& source) {
    return detail::result_of<umfx_pool_stats_t>(umfxPoolGetStats, source.get());
}

/** @param source any pool
 *  @return its live blocks at one moment, at their usable sizes */
inline std::vector<span<char>> live_blocks(const pool& source) {
    struct listing {
        std::vector<span<char>> blocks;
        bool whole = true;
    } listed;
    const auto add = [](void* context, void* ptr, std::size_t size) noexcept {
        listing& list = *static_cast<listing*>(context);
        try {
            list.blocks.emplace_back(static_cast<char*>(ptr), size);
        } catch (...) {
            list.whole = false;
        }
        return list.whole ? 0 : 1;
    };
    check(umfxPoolForEachBlock(source.get(), add, &listed));
    return listed.whole ? std::move(listed.blocks) : throw std::bad_alloc();
}

/** Hears of the ranges that a pool gains and loses, for as long as this lives. It gains those that
 *  the pool has at its start, and loses those at its end. See umf/ext/observer.h. */
class observer {
public:
    /** Gets a range's start and size. */
    using callback = std::function<void(void*, std::size_t)>;

    /** @param watched must outlive this
     *  @param gained an exception from it refuses the range, and the allocation fails
     *  @param losing must not throw */
    observer(const pool& watched, callback gained, callback losing)
        : pool_(watched.get()), gained_(std::move(gained)), losing_(std::move(losing)) {
        check(umfxPoolAddObserver(pool_, &table_));
    }
    /** A temporary pool would be gone first. */
    observer(pool&&, callback, callback) = delete;
    observer(const observer&) = delete;
    observer& operator=(const observer&) = delete;
    ~observer() { umfxPoolRemoveObserver(pool_, &table_); }

private:
    static umf_result_t gain(void* self, void* base, std::size_t size) noexcept try {
        static_cast<observer*>(self)->gained_(base, size);
        return UMF_RESULT_SUCCESS;
    } catch (...) {
        return UMF_RESULT_ERROR_USER_SPECIFIC;
    }
    static void lose(void* self, void* base, std::size_t size) noexcept {
        static_cast<observer*>(self)->losing_(base, size);
    }

    umf_memory_pool_handle_t pool_;
    callback gained_;
    callback losing_;
    umfx_pool_observer_t table_{this, gain, lose};
};

} // namespace umfx

#endif
