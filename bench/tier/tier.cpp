// A tiered pool of memory and a scratch file, beside a plain pool and memkind; and claims.
#include "harness/workloads.hpp"

#include <umf/ext/budget.h>
#include <umf/ext/persistence.h>
#include <umf/ext/tiers.h>
#include <umf/pools/pool_scalable.h>
#include <umf/providers/provider_file_memory.h>

#include <filesystem>
#include <fstream>
#include <numeric>

#include <unistd.h>

namespace umf::bench {
namespace {

constexpr Shape kSmall = {4096, 16, 1024};
constexpr Shape kLarge = {64, 128 * kKiB, 1024 * kKiB};
// A first tier that has room for all, for about half of the small shape, and for nothing.
constexpr size_t kAmple = 1024 * kMiB;
constexpr size_t kHalf = kMiB;
constexpr size_t kNone = 0;

std::string folder() {
    return std::filesystem::temp_directory_path();
}

umf_memory_provider_handle_t memory_up_to(size_t limit) {
    umf_memory_provider_handle_t provider = create_os_provider(UMF_MEM_MAP_PRIVATE);
    umfx_budget_handle_t budget = nullptr;
    check(umfxBudgetCreate(limit, &budget));
    check(umfxMemoryProviderSetBudget(provider, budget));
    check(umfxBudgetRelease(budget));
    return provider;
}

umf_memory_provider_handle_t scratch() {
    umf_memory_provider_handle_t provider = nullptr;
    check(umfxScratchProviderCreate(folder().c_str(), &provider));
    return provider;
}

template <size_t kLimit, bool kInRatio = false>
class Tiered {
public:
    Tiered() {
        const umf_memory_pool_handle_t tiers[] = {first_.get(), second_.get()};
        const unsigned weights[] = {3, 1};
        const umfx_tiered_pool_params_t params = {.weights = kInRatio ? weights : nullptr};
        check(umfxTieredPoolCreate(tiers, 2, &params, &pool_));
    }
    Tiered(const Tiered&) = delete;
    ~Tiered() { check(umfPoolDestroy(pool_)); }

    void* allocate(size_t size) const { return check(umfPoolMalloc(pool_, size)); }
    void free(void* block) const { check(umfPoolFree(pool_, block)); }

private:
    Pool first_{umfScalablePoolOps(), memory_up_to(kLimit), UMF_POOL_CREATE_FLAG_OWN_PROVIDER};
    Pool second_{umfScalablePoolOps(), scratch(), UMF_POOL_CREATE_FLAG_OWN_PROVIDER};
    umf_memory_pool_handle_t pool_ = nullptr;
};

template <class Function>
Function* from_memkind(const char* name) {
    return reinterpret_cast<Function*>(peer_function("libmemkind.so.0", name));
}

void* memkind_default() {
    return *from_memkind<void*>("MEMKIND_DEFAULT");
}

void* memkind_file() {
    void* kind = nullptr;
    const int result = from_memkind<int(const char*, size_t, void**)>("memkind_create_pmem")(
        folder().c_str(), 0, &kind);
    return result == 0 ? kind : throw Unavailable("memkind has no file kind here");
}

// memkind does not spill by itself. This is the best case of a program that does it by hand: it
// knows where each request goes, and leaves only the free to find the kind.
template <void* (*kKind)()>
class Memkind {
public:
    void* allocate(size_t size) const { return check(malloc_(kind_, size)); }
    void free(void* block) const { free_(nullptr, block); }

private:
    void* kind_ = kKind();
    void* (*malloc_)(void*, size_t) = from_memkind<void*(void*, size_t)>("memkind_malloc");
    void (*free_)(void*, void*) = from_memkind<void(void*, void*)>("memkind_free");
};

class Memtier {
public:
    Memtier() {
        constexpr int kStaticRatio = 0;
        void* builder = from_memkind<void*(int)>("memtier_builder_new")(kStaticRatio);
        const auto add = from_memkind<int(void*, void*, unsigned)>("memtier_builder_add_tier");
        if (add(builder, memkind_default(), 3) != 0 || add(builder, memkind_file(), 1) != 0) {
            throw Unavailable("memkind refuses the tiers");
        }
        memory_ =
            check(from_memkind<void*(void*)>("memtier_builder_construct_memtier_memory")(builder));
    }

    void* allocate(size_t size) const { return check(malloc_(memory_, size)); }
    void free(void* block) const { free_(nullptr, block); }

private:
    void* memory_ = nullptr;
    void* (*malloc_)(void*, size_t) = from_memkind<void*(void*, size_t)>("memtier_malloc");
    void (*free_)(void*, void*) = from_memkind<void(void*, void*)>("memtier_kind_free");
};

// A million records of 40 to 200 bytes in an existing file, and then the release of the rest.
class Claims {
public:
    explicit Claims(bool shuffled) : order_(1000000) {
        std::iota(order_.begin(), order_.end(), 0);
        if (shuffled) {
            std::shuffle(order_.begin(), order_.end(), std::mt19937(1));
        }
        std::ofstream(path_).put('\0');
        std::filesystem::resize_file(path_, order_.size() * kStride);
    }
    Claims(const Claims&) = delete;
    ~Claims() { std::filesystem::remove(path_); }

    void run(benchmark::State& state) {
        umf_file_memory_provider_params_handle_t params = nullptr;
        umf_memory_provider_handle_t provider = nullptr;
        check(umfFileMemoryProviderParamsCreate(path_.c_str(), &params));
        check(umfFileMemoryProviderParamsSetVisibility(params, UMF_MEM_MAP_SHARED));
        check(umfMemoryProviderCreate(umfFileMemoryProviderOps(), params, &provider));
        check(umfFileMemoryProviderParamsDestroy(params));
        const Pool pool(umfScalablePoolOps(), provider, UMF_POOL_CREATE_FLAG_OWN_PROVIDER);
        while (state.KeepRunningBatch(state.max_iterations)) {
            for (const size_t index : order_) {
                void* block = nullptr;
                check(umfxPoolClaim(pool.get(), index * kStride, 40 + index % 161, &block));
            }
            check(umfxPoolReleaseUnclaimed(pool.get()));
        }
    }

private:
    static constexpr size_t kStride = 208;

    std::string path_ = folder() + "/umf-bench-claims-" + std::to_string(getpid());
    std::vector<uint32_t> order_;
};

} // namespace

void register_benchmarks() {
    for (const auto& [name, shape] : {std::pair{"small", kSmall}, {"large", kLarge}}) {
        const std::string size = std::string("-") + name;
        add<Churn<DefaultPool<umfScalablePoolOps>>>("plain/churn" + size, shape);
        add<Churn<Tiered<kAmple>>>("tier/first" + size, shape);
        add<Churn<Tiered<kNone>>>("tier/spilled" + size, shape);
        add<Churn<Memkind<memkind_default>>>("memkind/first" + size, shape);
        add<Churn<Memkind<memkind_file>>>("memkind/spilled" + size, shape);
    }
    add<Churn<Tiered<kHalf>>>("tier/half-spilled", kSmall);
    add<Churn<Tiered<kAmple, true>>>("tier/ratio", kSmall);
    add<Churn<Memtier>>("memkind/ratio", kSmall);
    add<Claims>("tier/claims-in-order", false)->Iterations(1000000);
    add<Claims>("tier/claims-shuffled", true)->Iterations(1000000);
}

} // namespace umf::bench
