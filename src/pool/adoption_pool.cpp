// A pool of memory that other code allocated. Each block is a region.
#include "core/builtin_provider.hpp"
#include "core/pool_table.hpp"

#include <umf/ext/adopt.h>

namespace umf {
namespace {

class AdoptionPool final : public Pool {
public:
    struct Parameters : NoParams<Parameters> {
        static constexpr const char* kDefaultName = "adoption";
    };

    static Result<Owned<AdoptionPool>> create(Provider& provider, const Parameters& /*params*/) {
        return make<AdoptionPool>(provider);
    }

    explicit AdoptionPool(Provider& provider) : Pool(provider) {}

    umf_result_t adopt(Range range, bool transferred) override {
        if (range.base == 0 || range.size == 0 || range.last() < range.base) {
            return fail(kInvalidArgument, "%zu bytes at %p are no memory", range.size,
                        range.pointer());
        }
        void* const pointer = range.pointer();
        if (find_region(pointer) != nullptr) {
            return fail(kInvalidArgument, "%p belongs to a pool already", pointer);
        }
        if (BuiltinProvider* builtin = provider().builtin()) {
            UMF_TRY(builtin->check_adoptable(range, transferred));
        }
        UMF_TRY(enter_slow_path());
        umf_result_t result = kOk;
        const auto enter = [&] { return regions().adopt(range, !transferred); };
        // The provider will free what is transferred, so it counts as given out from now on.
        const auto attempt = [&] {
            result = transferred ? provider().ledger().alloc(range.size, &pointer, enter) : enter();
            return result == kOk;
        };
        count_ += attempt() || reclaim_and_retry(this, attempt) ? 1 : 0;
        return result;
    }

private:
    umf_result_t post_initialize() override {
        return regions().tracked() ? kOk
                                   : fail(kInvalidArgument, "an adoption pool needs tracking");
    }

    Result<void*> allocate(size_t /*size*/, size_t /*alignment*/) override {
        return fail(kNotSupported,
                    "an adoption pool allocates nothing; give it memory with umfxPoolAdopt");
    }

    umf_result_t last_allocation_error() override { return kNotSupported; }

    umf_result_t deallocate(void* pointer) override {
        if (pointer == nullptr) {
            return kOk;
        }
        auto block = find_block(pointer, false);
        UMF_TRY(block);
        if (block->pointer() != pointer) {
            return fail(kInvalidArgument, "%p is not the start of its block", pointer);
        }
        UMF_TRY(regions().free(pointer, block->size));
        --count_;
        return kOk;
    }

    PoolUsage usage() override { return {count_, regions().bytes(), 0}; }

    std::atomic<size_t> count_{0};
};

} // namespace
} // namespace umf

using namespace umf;

UMF_PUBLIC const umf_memory_pool_ops_t* umfxAdoptionPoolOps(void) {
    return PoolTable::of<AdoptionPool>();
}

UMF_PUBLIC umf_result_t umfxPoolAdopt(umf_memory_pool_handle_t pool, void* ptr, size_t size,
                                      umfx_ownership_t ownership) {
    if (pool == nullptr) {
        return fail_null();
    }
    const unsigned kind = number_of(ownership);
    if (kind != UMFX_OWNERSHIP_BORROWED && kind != UMFX_OWNERSHIP_TRANSFERRED) {
        return fail(kInvalidArgument, "the ownership must be BORROWED or TRANSFERRED");
    }
    return Pool::from(pool)->adopt({address_of(ptr), size}, kind == UMFX_OWNERSHIP_TRANSFERRED);
}
