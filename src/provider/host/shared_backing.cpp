#include "provider/host/shared_backing.hpp"

#include "utils/log.hpp"
#include "utils/os/disk.hpp"
#include "utils/os/huge_pages.hpp"
#include "utils/os/system.hpp"
#include "utils/setting_text.hpp"

namespace umf {
namespace {

// The system grants a shared mapping of any size, and the process is killed when it uses too much.
umf_result_t check_as_private(size_t size, os::Protection protection) {
    constexpr size_t kSurelyModest = 64 * kMiB;
    if (size <= kSurelyModest || os::kChargesSharedMappings) {
        return kOk;
    }
    auto trial = os::map_private(size, 0, protection);
    UMF_TRY(trial);
    return os::unmap(*trial, size);
}

Result<Range> whole_pages(void* pointer, size_t size, size_t page) {
    if (address_of(pointer) % page != 0 || rounding_overflows(size, page) ||
        round_up(size, page) > UINTPTR_MAX - address_of(pointer)) {
        os::set_last_error(os::kInvalidParameterError);
        return fail(kProviderSpecific, "%zu bytes at %p are not whole pages", size, pointer);
    }
    return Range{address_of(pointer), round_up(size, page)};
}

} // namespace

bool SharedBacking::secret_memory_wanted() {
    std::string_view setting = environment_setting("UMF_MEM_FD_FUNC");
    for (; !setting.empty(); setting.remove_prefix(1)) {
        if (take_word_prefix(setting, "memfd_secret")) {
            return true;
        }
    }
    return false;
}

Result<Owned<SharedBacking>> SharedBacking::create(const os::ObjectName& name, const char* folder,
                                                   os::Protection protection, size_t huge_page) {
    auto backing = make<SharedBacking>();
    UMF_TRY(backing);
    (*backing)->protection_ = protection;
    if (huge_page != 0) {
        (*backing)->kind_ = Kind::Huge;
        (*backing)->page_ = huge_page;
    }
    UMF_TRY((*backing)->start(name, folder));
    return backing;
}

umf_result_t SharedBacking::start_space(bool named, const char* folder) {
    if (*folder != '\0') {
        // The program may have changed its folder by the time that another file is needed.
        os::FilePath absolute;
        UMF_TRY(os::create_scratch_file(folder));
        UMF_TRY(os::make_absolute(folder, absolute));
        UMF_TRY(folder_.assign({absolute.c_str(), absolute.view().size() + 1}));
    }
    auto strict = os::overcommit_is_strict();
    UMF_TRY(strict);
    reserves_ = kind_ == Kind::Plain && (named || is_scratch() || *strict);
    object_size_ = named ? os::NameClaim::reserved_prefix() : 0;
    space_.start(object_size_, kind_ == Kind::Plain);
    return kOk;
}

umf_result_t SharedBacking::start(const os::ObjectName& name, const char* folder) {
    if (name.empty() && *folder == '\0' && kind_ == Kind::Plain && secret_memory_wanted()) {
        kind_ = Kind::Secret;
    }
    UMF_TRY(start_space(!name.empty(), folder));
    {
        const Lock lock(mutex_);
        auto object = name.empty() ? create_object() : claim_.create_object(name.c_str());
        if (!object) {
            return object.code() == kInvalidArgument ? kInvalidArgument : kUnknown;
        }
        object_.reset(std::move(*object));
        UMF_TRY(name.empty() ? kOk : publish_name(name));
    }
    return kOk;
}

umf_result_t SharedBacking::publish_name(const os::ObjectName& name) {
    UMF_TRY(os::identify(object_.get().native()).store(&route_.object));
    UMF_TRY(os::random_word().store(&route_.secret));
    UMF_TRY(claim_.publish(name.c_str()));
    name_ = name;
    return kOk;
}

umf_result_t SharedBacking::finalize() {
    const Lock lock(mutex_);
    return claim_.withdraw();
}

Result<os::Handle> SharedBacking::create_object() const {
    if (kind_ == Kind::Secret) {
        return os::create_secret_object(AddressSpace::kOffsetLimit);
    }
    const auto create = kind_ == Kind::Huge ? os::create_huge_object : os::create_anonymous_object;
    auto object = is_scratch() ? os::create_scratch_file(folder_.data()) : create("umf");
    UMF_TRY(object);
    UMF_TRY(object_size_ != 0 ? os::resize_object(*object, object_size_) : kOk);
    return object;
}

void SharedBacking::switch_to(os::Handle object) {
    ++generation_;
    offer_.withdraw();
    route_ = {};
    name_ = {};
    object_.reset(std::move(object));
}

umf_result_t SharedBacking::recover_object() {
    if (!name_.empty()) {
        auto named = os::open_named_object(name_.c_str(), true);
        auto identity = named ? os::identify(named->native()) : named.code();
        if (identity.code() == kOutOfMemory) {
            return kOutOfMemory;
        }
        if (identity && *identity == route_.object) {
            object_.reset(std::move(*named));
            return kOk;
        }
    }
    if (object_.assigned()) {
        log::write(log::Level::Warning, "the program has closed the descriptor of shared memory; "
                                        "what was allocated before can't be exported any more");
        report_cleanup(former_secrets_.push_back(route_.secret));
        report_cleanup(claim_.withdraw());
        switch_to({});
    }
    auto object = create_object();
    UMF_TRY(object);
    switch_to(std::move(*object));
    return kOk;
}

Result<const os::Handle*> SharedBacking::object() {
    if (const os::Handle& object = object_.get()) [[likely]] {
        return &object;
    }
    UMF_TRY(recover_object());
    return &object_.get();
}

SharedBacking::~SharedBacking() {
    spans_.delete_all();
}

bool SharedBacking::owns(uintptr_t address) {
    const Lock lock(mutex_);
    return spans_.containing(address) != nullptr;
}

umf_result_t SharedBacking::grow(const os::Handle& object, uint64_t size) {
    if (kind_ == Kind::Secret || size <= object_size_) {
        return kOk;
    }
    const Lock lock(mutex_);
    while (growing_ && size > object_size_) {
        grown_.wait(mutex_);
    }
    if (size <= object_size_) {
        return kOk;
    }
    growing_.set();
    umf_result_t result = kOk;
    {
        const Unlock unlocked(mutex_);
        result = os::resize_object(object, size);
    }
    object_size_ = result == kOk ? size : object_size_.load();
    growing_.clear();
    grown_.notify_all();
    return result;
}

// Some kernels count secret memory against its limit only when it is touched.
umf_result_t SharedBacking::take_storage(const os::Handle& object, void* address,
                                         Range offsets) const {
    if (is_scratch()) {
        return os::reserve_unused_storage(object, offsets) == kOk
                   ? kOk
                   : fail_os(kProviderSpecific, "cannot reserve %zu bytes in %s", offsets.size,
                             folder_.data());
    }
    if (kind_ != Kind::Secret) {
        return !reserves_ || os::reserve_unused_storage(object, offsets) == kOk
                   ? kOk
                   : fail_os(kProviderSpecific,
                             "cannot reserve %zu bytes of shared memory (make room in /dev/shm if "
                             "it is "
                             "named, and see CommitLimit in /proc/meminfo)",
                             offsets.size);
    }
    os::Mapping writable;
    if ((protection_ & UMF_PROTECTION_WRITE) == 0) {
        UMF_TRY(os::Mapping::of(object, {.offset = offsets.base, .size = offsets.size})
                    .store(&writable));
        address = writable.address();
    }
    return os::overwrite_with_zeros(address, offsets.size) == kOk
               ? kOk
               : fail(kProviderSpecific,
                      "cannot take %zu bytes of secret memory (see ulimit -l): %s", offsets.size,
                      last_error_text());
}

Result<void*> SharedBacking::map(size_t size, size_t alignment, os::PreferredNode node,
                                 FunctionRef<umf_result_t(Range)> prepare) {
    auto span = make<Span>();
    UMF_TRY(span);
    const os::Handle* handle = nullptr;
    {
        const Lock lock(mutex_);
        if (object().store(&handle) != kOk) {
            return kProviderSpecific;
        }
        (*span)->generation = generation_;
    }
    auto offsets = space_.take_offsets(
        rounding_overflows(size, page_) ? size : round_up(size, page_), std::max(alignment, page_));
    UMF_TRY(offsets);
    const auto map_part = [&](Range part, size_t part_alignment, void* hint) {
        return os::map_object(*handle, {.offset = part.base,
                                        .size = part.size,
                                        .alignment = part_alignment,
                                        .protection = protection_,
                                        .node = node,
                                        .hint = hint});
    };
    Result<void*> address = kProviderSpecific;
    const auto check_size = [&] {
        return is_scratch() ? os::check_room(*handle, offsets->size)
                            : check_as_private(offsets->size, protection_);
    };
    if ((kind_ != Kind::Plain || check_size() == kOk) && grow(*handle, offsets->end()) == kOk) {
        address = space_.map(*offsets, alignment, map_part);
    }
    const Range pages{address_of(address.value_or(nullptr)), offsets->size};
    if (address && prepare(pages) == kOk && take_storage(*handle, *address, *offsets) == kOk) {
        (*span)->range = pages;
        (*span)->offset = offsets->base;
        const Lock lock(mutex_);
        spans_.insert(*span->release());
        return address;
    }
    const os::KeepLastError kept;
    if (address) {
        report_cleanup(space_.unmap(pages));
        // Mapping huge pages sets them aside, and a hole gives back only those that exist.
        report_cleanup(kind_ == Kind::Huge ? os::reserve_storage(*handle, *offsets) : kOk);
        report_cleanup(kind_ != Kind::Secret ? zero_offsets(*handle, *offsets, false) : kOk);
    }
    space_.give_back_offsets(*offsets);
    return kProviderSpecific;
}

umf_result_t SharedBacking::zero_offsets(const os::Handle& object, Range offsets,
                                         bool keep_storage) const {
    if (kind_ != Kind::Secret && !keep_storage) {
        if (const umf_result_t result = os::discard_storage(object, offsets);
            result != kNotSupported) {
            return result;
        }
    }
    if (kind_ == Kind::Plain) {
        return os::erase_contents(object, offsets);
    }
    // Secret and huge pages can be written only through a mapping.
    const size_t step = std::max(64 * kKiB, page_);
    for (size_t done = 0; done < offsets.size; done += step) {
        const size_t size = std::min(step, offsets.size - done);
        auto pages = os::Mapping::of(object, {.offset = offsets.base + done, .size = size});
        UMF_TRY(pages);
        std::memset(pages->address(), 0, size);
    }
    return kOk;
}

umf_result_t SharedBacking::divide_at(uintptr_t address) {
    Span* span = spans_.containing(address);
    if (span == nullptr || span->range.base == address) {
        return kOk;
    }
    auto upper = make<Span>();
    UMF_TRY(upper);
    const size_t lower_size = address - span->range.base;
    (*upper)->offset = span->offset + lower_size;
    (*upper)->range = {address, span->range.size - lower_size};
    (*upper)->generation = span->generation;
    span->range.size = lower_size;
    spans_.insert_after(span, *upper->release());
    return kOk;
}

umf_result_t SharedBacking::unmap(void* pointer, size_t size, bool keep_contents) {
    auto pages = whole_pages(pointer, size, page_);
    UMF_TRY(pages);
    // The spans go first, since another thread may map their addresses as soon as they are free.
    AddressTree<Span> leaving;
    const os::Handle* handle = nullptr;
    uint32_t generation = 0;
    {
        const Lock lock(mutex_);
        UMF_TRY(divide_at(pages->base));
        UMF_TRY(divide_at(pages->end()));
        report_cleanup(keep_contents ? kOk : object().store(&handle));
        generation = generation_;
        while (Span* span = pages->size != 0 ? spans_.overlapping(*pages) : nullptr) {
            spans_.remove(*span);
            leaving.insert(*span);
        }
    }
    for (const Span& span : leaving) {
        if (!keep_contents && (handle == nullptr || span.generation != generation)) {
            report_cleanup(os::discard_pages(span.range));
        }
    }
    if (space_.unmap(*pages) != kOk) {
        const Lock lock(mutex_);
        for (Span& span : leaving) {
            leaving.remove(span);
            spans_.insert(span);
        }
        return kProviderSpecific;
    }
    // The addresses are gone, so a failure from here on must not make the caller free them again.
    // Offsets that could not be cleared stay taken: they must not show old bytes to a new owner.
    for (const Span& span : leaving) {
        umf_result_t cleared = kOk;
        if (span.generation == generation) {
            if (handle == nullptr) {
                continue;
            }
            cleared = zero_offsets(*handle, span.offsets(), false);
        }
        if (cleared == kOk) {
            space_.give_back_offsets(span.offsets());
        }
        report_cleanup(cleared);
    }
    leaving.delete_all();
    return kOk;
}

umf_result_t SharedBacking::zero(void* pointer, size_t size) {
    auto pages = whole_pages(pointer, size, page_);
    UMF_TRY(pages);
    for (uintptr_t address = pages->base; address != pages->end();) {
        Range offsets;
        const os::Handle* handle = nullptr;
        {
            const Lock lock(mutex_);
            const Span* span = spans_.containing(address);
            if (span == nullptr) {
                os::set_last_error(os::kInvalidParameterError);
                return fail(kProviderSpecific, "%p is not this provider's", pointer_to(address));
            }
            if (object().store(&handle) != kOk || span->generation != generation_) {
                handle = nullptr;
            }
            offsets = {span->offset + (address - span->range.base),
                       std::min(span->range.end(), pages->end()) - address};
        }
        const bool keep_storage = reserves_ || kind_ == Kind::Huge;
        if (handle != nullptr
                ? zero_offsets(*handle, offsets, keep_storage) != kOk
                : (keep_storage || os::discard_pages({address, offsets.size}) != kOk) &&
                      os::zero_pages(pointer_to(address), offsets.size) != kOk) {
            return kProviderSpecific;
        }
        address += offsets.size;
    }
    return kOk;
}

umf_result_t SharedBacking::split(void* pointer, size_t first) {
    const Lock lock(mutex_);
    const Span* span = spans_.starting_at(address_of(pointer));
    if (span == nullptr) {
        return fail(kUnknown, "%p starts no allocation of this provider", pointer);
    }
    if (first % page_ != 0 || first >= span->range.size) {
        return fail(kInvalidArgument, "shared memory splits only between its pages");
    }
    return divide_at(span->range.base + first);
}

umf_result_t SharedBacking::merge(void* lower, void* upper) {
    const Lock lock(mutex_);
    Span* low = spans_.starting_at(address_of(lower));
    Span* high = spans_.starting_at(address_of(upper));
    if (low == nullptr || high == nullptr) {
        return fail(kUnknown, "%p or %p starts no allocation of this provider", lower, upper);
    }
    if (low->range.end() != high->range.base || low->generation != high->generation ||
        low->offsets().end() != high->offset) {
        // A growing pool asks this of every new allocation.
        return refuse(kInvalidArgument, "the allocations are not neighbours in the shared object");
    }
    low->range.size += high->range.size;
    spans_.remove(*high);
    delete high;
    return kOk;
}

bool SharedBacking::starts_allocation(const void* pointer) {
    const Lock lock(mutex_);
    return spans_.starting_at(address_of(pointer)) != nullptr;
}

umf_result_t SharedBacking::publish_route() {
    const Lock lock(mutex_);
    UMF_TRY(object());
    if (!name_.empty()) {
        return kOk;
    }
    {
        // It may start a thread, whose malloc may lead back here.
        const Unlock unlocked(mutex_);
        UMF_TRY(ipc::prepare_to_offer());
    }
    if (!offer_.published()) {
        UMF_TRY(offer_.publish(object_));
        route_ = offer_.route();
    }
    return kOk;
}

umf_result_t SharedBacking::write_blob(const void* pointer, size_t size, void* blob) {
    UMF_TRY(publish_route());
    const Lock lock(mutex_);
    const uintptr_t start = address_of(pointer);
    const Span* span = spans_.containing(start);
    if (span == nullptr || start % page_ != 0 || size > span->range.end() - start) {
        return fail(kInvalidArgument, "%zu bytes at %p are not pages of one allocation", size,
                    pointer);
    }
    if (span->generation != generation_) {
        return fail(kNotSupported,
                    "the memory at %p is no longer shared: the program closed its descriptor, "
                    "or a fork had no room to copy it",
                    pointer);
    }
    return ipc::write_host_blob(blob, ipc::BlobKind::Os,
                                {.header = {},
                                 .route = route_,
                                 .offset = span->offset + (start - span->range.base),
                                 .size = size,
                                 .page_size = page_,
                                 .protection = protection_,
                                 .may_map_ahead = kind_ == Kind::Plain && !os::kIsWindows},
                                name_.view());
}

umf_result_t SharedBacking::check_own_blob(const void* blob) {
    auto fields = ipc::read_host_blob(blob, ipc::BlobKind::Os);
    UMF_TRY(fields);
    const Lock lock(mutex_);
    const uint64_t secret = fields->route.secret;
    return secret == route_.secret ||
                   std::count(former_secrets_.begin(), former_secrets_.end(), secret) != 0
               ? kOk
               : fail(kInvalidArgument, "the handle was made by another provider");
}

} // namespace umf
