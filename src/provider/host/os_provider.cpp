#include "provider/host/os_provider.hpp"

#include "provider/host/heap_backing.hpp"
#include "provider/host/host_errors.hpp"
#include "provider/host/page_source.hpp"
#include "provider/host/sharing_refusal.hpp"
#include "utils/log.hpp"
#include "utils/os/cancellation.hpp"
#include "utils/os/huge_pages.hpp"
#include "utils/os/platform.hpp"
#include "utils/os/system.hpp"

namespace umf {
namespace {

umf_result_t native(umf_result_t result, HostError error) {
    return os_provider_errors.note(result, error);
}

umf_result_t native_unless_ok(umf_result_t result, HostError error) {
    return result == kOk ? kOk : os_provider_errors.fail(error);
}

class OsProvider final : public BuiltinProvider {
public:
    using Parameters = OsParams;

    static Result<Owned<OsProvider>> create(const OsParams& params) {
        UMF_TRY(check_access(params.protection, params.visibility));
        auto provider = make<OsProvider>();
        UMF_TRY(provider);
        PageSource& pages = (*provider)->pages_;
        UMF_TRY(pages.start(params.protection, params.huge_pages, params.placement));
        const bool is_shared =
            params.visibility == UMF_MEM_MAP_SHARED || !params.scratch_folder.empty();
        if (is_shared) {
            UMF_TRY((*provider)->share(params));
        }
        if (pages.is_transparent() && !os::transparent_huge_pages_enabled(is_shared)) {
            log::write(log::Level::Warning, "the system has transparent huge pages turned off%s",
                       is_shared ? " for shared memory" : "");
        }
        return provider;
    }

    umf_result_t finalize() override { return shared_ ? shared_->finalize() : kOk; }

    Result<void*> alloc(size_t size, size_t alignment) override {
        const os::NoCancellation no_cancellation;
        const size_t page = os::page_size();
        if (alignment != 0 && page % alignment != 0 && alignment % page != 0) {
            return fail(kInvalidArgument,
                        "alignment %zu neither divides nor is a multiple of the "
                        "page size",
                        alignment);
        }
        // What was meant for a disk must not fall back on memory.
        return copied_on_fork_ && !(shared_ && shared_->is_scratch())
                   ? map_for_heap(size, alignment)
                   : pages_.map(size, alignment, shared_.get());
    }

    umf_result_t free(void* pointer, size_t size) override {
        const os::NoCancellation no_cancellation;
        return is_shared(pointer) ? native(shared_->unmap(pointer, size), HostError::Free)
                                  : native_unless_ok(pages_.unmap(pointer, size), HostError::Free);
    }

    umf_result_t keep(Range range) override {
        return native(shared_->unmap(range.pointer(), range.size, true), HostError::Free);
    }

    umf_result_t check_adoptable(Range range, bool transferred) override {
        return transferred && range.base % pages_.page() != 0
                   ? fail(kInvalidArgument, "%p starts no page, so it can only be borrowed",
                          range.pointer())
                   : kOk;
    }

    umf_result_t last_native_error(const char** message, int32_t* code) override {
        return os_provider_errors.describe_last(message, code);
    }

    Result<size_t> min_page_size(const void* /*pointer*/) override { return pages_.page(); }
    Result<size_t> recommended_page_size(size_t /*size*/) override { return pages_.best_page(); }
    size_t cache_line_size() override { return os::cache_line_size(); }

    MemoryTraits traits() const override {
        return {.host_accessible = os::allows_read_and_write(pages_.protection()),
                .shared = shared_ && !copied_on_fork_,
                .zeroed = true,
                .purgeable = !pages_.is_explicit() && (!shared_ || shared_->purges_storage()),
                .export_granule = shared_ ? pages_.page() : 0};
    }

    umf_result_t control(const ctl::Query& query) override {
        return query.is("params.ipc_enabled") ? query.read_only(shared_ ? 1 : 0) : kInvalidPath;
    }

    void advise_huge_pages(Range pages, bool wanted) override {
        if (!shared_ && pages_.is_plain()) {
            os::advise_huge_pages(pages, wanted);
        }
    }

    umf_result_t purge_lazy(void* pointer, size_t size) override {
        return native_unless_ok(is_shared(pointer) ? os::purge_lazily(pointer, size)
                                                   : pages_.purge_lazily(pointer, size),
                                HostError::PurgeLazy);
    }

    umf_result_t purge_force(void* pointer, size_t size) override {
        const os::NoCancellation no_cancellation;
        return is_shared(pointer)
                   ? native(shared_->zero(pointer, size), HostError::PurgeForce)
                   : native_unless_ok(pages_.zero(pointer, size), HostError::PurgeForce);
    }

    umf_result_t merge(void* lower, void* upper, size_t /*total*/) override {
        if (is_shared(lower) != is_shared(upper)) {
            return refuse(kInvalidArgument, "one allocation is shared and the other private");
        }
        return is_shared(lower) ? shared_->merge(lower, upper) : kOk;
    }

    umf_result_t split(void* pointer, size_t /*total*/, size_t first) override {
        if (pages_.is_explicit() && first % pages_.page() != 0) {
            return fail(kInvalidArgument, "memory of explicit huge pages splits only between them");
        }
        return is_shared(pointer) ? shared_->split(pointer, first) : kOk;
    }

    Result<size_t> ipc_blob_size() override {
        UMF_TRY(check_shared());
        return ipc::host_blob_size(ipc::BlobKind::Os);
    }

    bool starts_allocation(const void* pointer) override {
        return !is_shared(pointer) || shared_->starts_allocation(pointer);
    }

    umf_result_t get_ipc_blob(const void* pointer, size_t size, void* blob) override {
        UMF_TRY(check_shared());
        return is_shared(pointer) ? shared_->write_blob(pointer, size, blob) : refusal_.explain();
    }

    umf_result_t put_ipc_blob(void* blob) override {
        UMF_TRY(check_shared());
        return shared_->check_own_blob(blob);
    }

    Result<void*> open_ipc_blob(void* blob) override {
        UMF_TRY(check_shared());
        auto address = ipc::map_host_blob(blob, ipc::BlobKind::Os);
        UMF_TRY(native(address.code(), HostError::Alloc));
        return address;
    }

    umf_result_t close_ipc_mapping(void* pointer, size_t /*size*/) override {
        UMF_TRY(check_shared());
        return native(ipc::unmap_host_blob(pointer), HostError::Free);
    }

private:
    umf_result_t share(const OsParams& params) {
        os::ObjectName name;
        if (!name.assign(params.shm_name.view()) || std::strchr(name.c_str(), '/')) {
            return fail(kInvalidArgument,
                        "a shared-memory name has no '/' and at most %zu characters",
                        os::kLongestObjectName);
        }
        const char* folder = params.scratch_folder.c_str();
        if (*folder != '\0' && (!name.empty() || !pages_.is_plain())) {
            return fail(kNotSupported, "a scratch file has no name, NUMA mode or huge pages");
        }
        if (params.copy_on_fork || params.late_name) {
            return share_heap(params, name);
        }
        if (pages_.is_explicit() && !name.empty()) {
            return fail(kNotSupported, "explicit huge pages can be shared only without a name");
        }
        const size_t huge_page = pages_.is_explicit() ? pages_.page() : 0;
        UMF_TRY(SharedBacking::create(name, folder, params.protection, huge_page).store(&shared_));
        if (shared_->is_secret() && !pages_.is_plain()) {
            return fail(kNotSupported, "secret memory, which UMF_MEM_FD_FUNC asks for, has neither "
                                       "NUMA placement nor huge pages");
        }
        return kOk;
    }

    umf_result_t share_heap(const OsParams& params, const os::ObjectName& name) {
        if constexpr (!os::kIsWindows) {
            if (params.copy_on_fork && pages_.is_plain() && (params.late_name || name.empty())) {
                copied_on_fork_ = true;
                const umf_result_t made =
                    HeapBacking::create(name, params.scratch_folder.c_str(), params.protection)
                        .store(&shared_);
                const auto cause =
                    made != kOk && made != kNotSupported && params.scratch_folder.empty()
                        ? SharingRefusal::latest_cause()
                        : std::nullopt;
                if (cause) {
                    refusal_.record(*cause);
                }
                return cause ? kOk : made;
            }
        }
        return fail(kNotSupported,
                    "a late name needs a copy on fork; that needs a system with fork, "
                    "and works with no other name, NUMA mode or huge pages");
    }

    Result<void*> map_for_heap(size_t size, size_t alignment) {
        if (!shared_ || refusal_.lasts()) {
            return pages_.map(size, alignment, nullptr);
        }
        auto address = pages_.map(size, alignment, shared_.get());
        const auto cause = address ? std::nullopt : SharingRefusal::latest_cause();
        // If private pages fail too, the request was at fault.
        if (cause && (address = pages_.map(size, alignment, nullptr))) {
            refusal_.record(*cause);
        }
        return address;
    }

    bool is_shared(const void* pointer) const {
        return shared_ && (!refusal_.happened() || shared_->owns(address_of(pointer)));
    }

    umf_result_t check_shared() {
        if (shared_) {
            return kOk;
        }
        return refusal_.happened() ? refusal_.explain() : fail_as_private(name());
    }

    PageSource pages_;
    Owned<SharedBacking> shared_;
    SharingRefusal refusal_;
    bool copied_on_fork_ = false;
};

} // namespace

constinit const umf_memory_provider_ops_t kOsProviderOps = BuiltinProvider::ops<OsProvider>();

} // namespace umf
