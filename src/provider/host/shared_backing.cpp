#include "provider/host/shared_backing.hpp"

#include "utils/os/huge_pages.hpp"
#include "utils/os/system.hpp"

namespace umf {
namespace {

// The offsets that a backing may use; the object is only as long as it has had to be.
constexpr uint64_t kOffsetSpace = uint64_t{1} << 46;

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
    const char* setting = os::environment("UMF_MEM_FD_FUNC");
    return setting != nullptr && std::strstr(setting, "memfd_secret") != nullptr;
}

umf_result_t SharedBacking::start_offsets() {
    return offsets_.add_extent({object_size_, kOffsetSpace - object_size_}).code();
}

umf_result_t SharedBacking::check_current(const Span& span) const {
    return span.generation == generation_
               ? kOk
               : fail(kNotSupported,
                      "the memory at %p is no longer shared: the program closed its descriptor, "
                      "or a fork had no room to copy it",
                      span.range.pointer());
}

Result<Owned<SharedBacking>> SharedBacking::create(const os::ObjectName& name,
                                                   os::Protection protection, size_t huge_page) {
    auto backing = make<SharedBacking>();
    UMF_TRY(backing);
    (*backing)->protection_ = protection;
    if (huge_page != 0) {
        (*backing)->kind_ = Kind::Huge;
        (*backing)->page_ = huge_page;
    }
    UMF_TRY((*backing)->start(name));
    return backing;
}

umf_result_t SharedBacking::start(const os::ObjectName& name) {
    name_ = name;
    Result<os::Handle> object = kUnknown;
    if (!name.empty()) {
        kind_ = Kind::Named;
        object = claim_.create_object(name.c_str());
        object_size_ = os::NameClaim::reserved_prefix();
    } else if (kind_ == Kind::Huge) {
        object = os::create_huge_object("umf");
    } else if (secret_memory_wanted()) {
        kind_ = Kind::Secret;
        object = os::create_secret_object(kOffsetSpace);
    } else {
        object = os::create_anonymous_object("umf");
    }
    if (const umf_result_t code = object.store(&object_); code != kOk) {
        return code == kInvalidArgument ? code : kUnknown;
    }
    UMF_TRY(start_offsets());
    if (kind_ == Kind::Named) {
        UMF_TRY(os::identify(object_.native()).store(&route_.object));
        UMF_TRY(os::random_word().store(&route_.secret));
        UMF_TRY(claim_.publish(name.c_str()));
    }
    enlist();
    return kOk;
}

SharedBacking::~SharedBacking() {
    delist();
    spans_.delete_all();
}

bool SharedBacking::owns(uintptr_t address) {
    const Lock lock(mutex_);
    return spans_.containing(address) != nullptr;
}

Result<heap::Piece*> SharedBacking::take_offsets(size_t size, size_t alignment,
                                                 uint32_t& generation) {
    // A huge page needs its offset aligned like its address.
    const size_t unit = std::has_single_bit(alignment) && alignment <= size ? alignment : 0;
    const Lock lock(mutex_);
    if (check_object() != kOk) {
        return kProviderSpecific;
    }
    generation = generation_;
    Result<heap::Piece*> piece = nullptr;
    if (size != 0 && size <= kOffsetSpace) {
        piece =
            offsets_.take(round_up(size, page_), std::max({unit, page_, os::view_granularity()}));
    }
    UMF_TRY(piece);
    if (*piece == nullptr) {
        os::set_last_error(size == 0 ? os::kInvalidParameterError : os::kNoMemoryError);
        return fail(kProviderSpecific, "cannot share %zu bytes", size);
    }
    if (const uint64_t end = (*piece)->range.end(); kind_ != Kind::Secret && end > object_size_) {
        if (os::resize_object(object_, end) != kOk) {
            offsets_.give_back(**piece);
            return kProviderSpecific;
        }
        object_size_ = end;
    }
    return piece;
}

// Mapping huge pages sets them aside, and a hole gives back only those that exist. So what a
// refused mapping has set aside is first made to exist.
void SharedBacking::abandon_unused(heap::Piece& offsets, bool was_mapped) {
    if (kind_ == Kind::Huge && was_mapped) {
        report_cleanup(os::reserve_storage(object_, offsets.range));
        report_cleanup(os::discard_storage(object_, offsets.range));
    }
    const Lock lock(mutex_);
    offsets_.give_back(offsets);
}

// A named object's file system can fill up. Some kernels count secret memory against its limit only
// when it is touched. Either would be a signal on first use.
umf_result_t SharedBacking::take_storage(void* address, Range offsets) {
    if (kind_ != Kind::Secret) {
        return kind_ == Kind::Named ? os::reserve_storage(object_, offsets) : kOk;
    }
    os::Mapping writable;
    if ((protection_ & UMF_PROTECTION_WRITE) == 0) {
        UMF_TRY(os::Mapping::of(object_, {.offset = offsets.base, .size = offsets.size})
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
    UMF_TRY(check_not_inherited());
    auto span = make<Span>();
    UMF_TRY(span);
    UMF_TRY(take_offsets(size, alignment, (*span)->generation).store(&(*span)->offsets));
    const Range offsets = (*span)->offsets->range;
    auto address = os::map_object(object_, {.offset = offsets.base,
                                            .size = offsets.size,
                                            .alignment = alignment,
                                            .protection = protection_,
                                            .node = node});
    os::Mapping mapping(address.value_or(nullptr), address ? offsets.size : 0);
    if (!address || prepare({address_of(*address), offsets.size}) != kOk ||
        take_storage(*address, offsets) != kOk) {
        const os::KeepLastError kept;
        abandon_unused(*(*span)->offsets, static_cast<bool>(address));
        return kProviderSpecific;
    }
    (*span)->range = {address_of(*address), offsets.size};
    const Lock lock(mutex_);
    spans_.insert(*span->release());
    return mapping.release();
}

umf_result_t SharedBacking::zero_offsets(Range offsets, bool keep_storage) {
    // Secret and huge pages can be written only through a mapping.
    if (kind_ != Kind::Secret && !(kind_ == Kind::Huge && keep_storage)) {
        return keep_storage && kind_ == Kind::Named ? os::write_zeros(object_, offsets)
                                                    : os::discard_storage(object_, offsets);
    }
    const size_t step = std::max(64 * kKiB, page_);
    for (size_t done = 0; done < offsets.size; done += step) {
        const size_t size = std::min(step, offsets.size - done);
        auto pages = os::Mapping::of(object_, {.offset = offsets.base + done, .size = size});
        UMF_TRY(pages);
        std::memset(pages->address(), 0, size);
    }
    return kOk;
}

// Offsets that could not be cleared stay taken: they must not show old bytes to a new owner.
umf_result_t SharedBacking::give_back(heap::Piece& offsets) {
    if (!inherited()) {
        {
            const Lock lock(mutex_);
            UMF_TRY(check_object());
        }
        UMF_TRY(zero_offsets(offsets.range, false));
    }
    const Lock lock(mutex_);
    offsets_.give_back(offsets);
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
    UMF_TRY(offsets_.divide(*span->offsets, lower_size).store(&(*upper)->offsets));
    (*upper)->range = {address, span->range.size - lower_size};
    (*upper)->generation = span->generation;
    span->range.size = lower_size;
    spans_.insert_after(span, *upper->release());
    return kOk;
}

umf_result_t SharedBacking::unmap(void* pointer, size_t size) {
    auto pages = whole_pages(pointer, size, page_);
    UMF_TRY(pages);
    AddressTree<Span> unmapped;
    {
        // Under the lock, or another thread could map the addresses before their spans are gone.
        const Lock lock(mutex_);
        UMF_TRY(divide_at(pages->base));
        UMF_TRY(divide_at(pages->end()));
        if (os::unmap(pointer, pages->size) != kOk) {
            return kProviderSpecific;
        }
        while (Span* span = spans_.overlapping(*pages)) {
            spans_.remove(*span);
            unmapped.insert(*span);
        }
    }
    // The addresses are gone, so a failure from here on must not make the caller free them again.
    for (const Span& span : unmapped) {
        report_cleanup(give_back(*span.offsets));
    }
    unmapped.delete_all();
    return kOk;
}

umf_result_t SharedBacking::zero(void* pointer, size_t size) {
    UMF_TRY(check_not_inherited());
    auto pages = whole_pages(pointer, size, page_);
    UMF_TRY(pages);
    for (uintptr_t address = pages->base; address != pages->end();) {
        Range offsets;
        {
            const Lock lock(mutex_);
            const Span* span = spans_.containing(address);
            if (span == nullptr) {
                os::set_last_error(os::kInvalidParameterError);
                return fail(kProviderSpecific, "%p is not this provider's", pointer_to(address));
            }
            UMF_TRY(check_object());
            UMF_TRY(check_current(*span));
            offsets = {span->offsets->range.base + (address - span->range.base),
                       std::min(span->range.end(), pages->end()) - address};
        }
        if (zero_offsets(offsets, true) != kOk) {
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
        !offsets_.unite(*low->offsets, *high->offsets)) {
        // A growing pool asks this of every new allocation.
        return refuse(kInvalidArgument, "the allocations are not neighbours in the shared object");
    }
    low->range.size += high->range.size;
    spans_.remove(*high);
    delete high;
    return kOk;
}

// Publishing may start a thread, which must not happen under our lock: malloc may lead back here.
umf_result_t SharedBacking::publish_route() {
    if (kind_ == Kind::Named) {
        return kOk;
    }
    UMF_TRY(ipc::prepare_to_offer());
    const Lock lock(mutex_);
    UMF_TRY(check_object());
    if (!offer_.published()) {
        UMF_TRY(offer_.publish(object_.native()));
        route_ = offer_.route();
    }
    return kOk;
}

umf_result_t SharedBacking::write_blob(const void* pointer, size_t size, void* blob) {
    UMF_TRY(check_not_inherited());
    UMF_TRY(publish_route());
    const Lock lock(mutex_);
    const uintptr_t start = address_of(pointer);
    const Span* span = spans_.containing(start);
    if (span == nullptr || start % page_ != 0 || size > span->range.end() - start) {
        return fail(kInvalidArgument, "%zu bytes at %p are not pages of one allocation", size,
                    pointer);
    }
    UMF_TRY(check_current(*span));
    return ipc::write_host_blob(blob, ipc::BlobKind::Os,
                                {.header = {},
                                 .route = route_,
                                 .offset = span->offsets->range.base + (start - span->range.base),
                                 .size = size,
                                 .page_size = page_,
                                 .protection = protection_},
                                name_.view());
}

umf_result_t SharedBacking::check_own_blob(const void* blob) {
    auto fields = ipc::read_host_blob(blob, ipc::BlobKind::Os);
    UMF_TRY(fields);
    const Lock lock(mutex_);
    return fields->route.secret == route_.secret
               ? kOk
               : fail(kInvalidArgument, "the handle was made by another provider");
}

} // namespace umf
