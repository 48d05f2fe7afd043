#include "provider/fixed_provider.hpp"

#include "heap/range_allocator.hpp"
#include "provider/host_errors.hpp"
#include "utils/mutex.hpp"
#include "utils/os/memory.hpp"

namespace umf {
namespace {

class FixedProvider final : public BuiltinProvider {
public:
    using Parameters = FixedParams;

    static Result<Owned<FixedProvider>> create(const FixedParams& params) {
        if (params.buffer.end() < params.buffer.base) {
            return fail(kInvalidArgument, "the buffer runs past the end of the address space");
        }
        auto provider = make<FixedProvider>();
        UMF_TRY(provider);
        UMF_TRY((*provider)->ranges_.add_extent(params.buffer));
        return provider;
    }

    Result<void*> alloc(size_t size, size_t alignment) override {
        if (!is_zero_or_power_of_two(alignment)) {
            return fail(kInvalidAlignment, "alignment %zu is not a power of two", alignment);
        }
        const Lock lock(mutex_);
        Result<heap::Piece*> piece = nullptr;
        if (size != 0) {
            piece = ranges_.take(size, std::max(alignment, os::page_size()));
        }
        UMF_TRY(piece);
        if (*piece == nullptr) {
            return fail(kOutOfMemory, "provider \"%s\" has no room for %zu bytes", name(), size);
        }
        return (*piece)->range.pointer();
    }

    Result<size_t> free(void* pointer, size_t size) override {
        const Lock lock(mutex_);
        auto piece = find_block(pointer, size);
        UMF_TRY(piece);
        size = (*piece)->range.size;
        ranges_.give_back(**piece);
        return size;
    }

    umf_result_t last_native_error(const char** message, int32_t* code) override {
        return last_host_error(ProviderKind::Fixed, message, code);
    }

    Result<size_t> min_page_size(const void* /*pointer*/) override { return os::page_size(); }

    umf_result_t purge_force(void* pointer, size_t size) override {
        return os::zero_pages(pointer, size) == kOk
                   ? kOk
                   : fail_natively(ProviderKind::Fixed, HostError::PurgeForce);
    }

    umf_result_t split(void* pointer, size_t total, size_t first) override {
        const Lock lock(mutex_);
        auto piece = find_block(pointer, total);
        UMF_TRY(piece);
        return ranges_.divide(**piece, first).code();
    }

    umf_result_t merge(void* lower, void* upper, size_t total) override {
        const Lock lock(mutex_);
        const size_t lower_size = address_of(upper) - address_of(lower);
        auto low = find_block(lower, lower_size);
        UMF_TRY(low);
        auto high = find_block(upper, total - lower_size);
        UMF_TRY(high);
        return ranges_.unite(**low, **high) ? kOk : fail(kInvalidArgument, "blocks are apart");
    }

private:
    // A size of 0 matches any.
    Result<heap::Piece*> find_block(void* pointer, size_t size) const {
        heap::Piece* piece = ranges_.taken_at(address_of(pointer));
        if (piece == nullptr || (size != 0 && size != piece->range.size)) {
            return fail(kInvalidArgument, "%p starts no live block of %zu bytes", pointer, size);
        }
        return piece;
    }

    Mutex mutex_;
    heap::RangeAllocator ranges_;
};

} // namespace

constinit const umf_memory_provider_ops_t kFixedProviderOps = BuiltinProvider::ops<FixedProvider>();

} // namespace umf
