#include "provider/cuda/directory.hpp"

#include "ipc/peer_object.hpp"
#include "utils/hash.hpp"
#include "utils/os/shared_object.hpp"

namespace umf::cuda {
namespace {

// Part of the handle format. It stands at the index of a chunk's first page; others are zero.
struct Entry {
    ipc::Route route;
    uint64_t pages = 0;
    // The exporter's descriptor may be closed, so only a copy that was kept in time will do.
    uint64_t withdrawn = 0;
};

uint64_t digest_with(uint64_t digest, const Entry& entry) {
    return mix(digest) ^ checksum(&entry, offsetof(Entry, withdrawn));
}

bool is_kept(const Entry& entry) {
    auto copy = ipc::PeerObject::copy_if_kept(entry.route);
    return copy && *copy;
}

umf_result_t fail_withdrawn() {
    return fail(kInvalidArgument, "the exporter no longer offers the handle's GPU memory");
}

// Copies the entries out, since the exporter may change them at any time.
umf_result_t read_entries(std::span<const Entry> directory, const SharedSpan& span,
                          Vector<Entry>& entries) {
    entries.clear();
    uint64_t digest = 0;
    for (uint64_t page = span.first_page; entries.size() < span.chunk_count;) {
        if (page >= directory.size()) {
            return fail_withdrawn();
        }
        UMF_TRY(entries.push_back(directory[page]));
        const Entry& entry = entries.back();
        if (entry.pages == 0 || entry.pages > directory.size() - page ||
            (entry.withdrawn != 0 && !is_kept(entry))) {
            return fail_withdrawn();
        }
        digest = digest_with(digest, entry);
        page += entry.pages;
    }
    return digest == span.digest && !entries.empty() ? kOk : fail_withdrawn();
}

// `use` fetches the chunks' descriptors.
umf_result_t with_entries(const SharedSpan& span,
                          FunctionRef<umf_result_t(const Vector<Entry>&)> use) {
    auto object = ipc::fetch(span.directory);
    UMF_TRY(object);
    auto size = os::object_size(*object);
    UMF_TRY(size);
    auto view = os::Mapping::of(*object, {.size = *size, .protection = UMF_PROTECTION_READ});
    UMF_TRY(view);
    const std::span directory(static_cast<const Entry*>(view->address()), *size / sizeof(Entry));
    Vector<Entry> entries;
    UMF_TRY(read_entries(directory, span, entries));
    const bool all_kept = std::all_of(entries.begin(), entries.end(), is_kept);
    UMF_TRY(use(entries));
    // The driver's descriptors all look alike, so a reused number passes the check in `fetch`.
    // Entries that are still listed show that none was closed meanwhile.
    UMF_TRY(read_entries(directory, span, entries));
    return all_kept || std::none_of(entries.begin(), entries.end(),
                                    [](const Entry& entry) { return entry.withdrawn != 0; })
               ? kOk
               : fail_withdrawn();
}

} // namespace

umf_result_t for_each_route(const SharedSpan& span,
                            FunctionRef<umf_result_t(const ipc::Route&)> visit) {
    UMF_TRY(visit(span.directory));
    return with_entries(span, [&](const Vector<Entry>& entries) {
        for (const Entry& entry : entries) {
            UMF_TRY(visit(entry.route));
        }
        return kOk;
    });
}

// The entry is marked before the descriptor is closed, which with_entries relies on.
class Directory::Listing final : public Chunk::Attachment, private ipc::Offer::Maker {
public:
    Listing(Directory& directory, const Chunk& chunk, Entry& place)
        : directory_(directory), chunk_(chunk), place_(place) {}
    ~Listing() override {
        // In a forked child the directory is still the parent's.
        if (offer_.published()) {
            place_.withdrawn = 1;
        }
        offer_.withdraw();
        directory_.descriptors_ -= descriptor_.assigned() ? 1 : 0;
    }

    static Listing* of(const Chunk& chunk) { return static_cast<Listing*>(chunk.attachment.get()); }

    umf_result_t publish() {
        auto exported = chunk_.export_handle();
        UMF_TRY(exported);
        if (directory_.should_keep(*exported)) {
            descriptor_.reset(std::move(*exported));
            ++directory_.descriptors_;
            UMF_TRY(offer_.publish(descriptor_));
        } else {
            UMF_TRY(offer_.publish(*this, *exported));
        }
        entry = {offer_.route(), chunk_.range.size / directory_.memory_.page_size()};
        place_ = entry;
        return kOk;
    }

    bool lost() const { return descriptor_.assigned() && descriptor_.lost(); }

    Entry entry;
    size_t spans = 0;

private:
    Result<os::Handle> make_handle() const override {
        ProviderScope scope;
        UMF_TRY(scope.enter(directory_.context_));
        return chunk_.export_handle();
    }

    Directory& directory_;
    const Chunk& chunk_;
    Entry& place_;
    os::WatchedHandle descriptor_;
    ipc::Offer offer_;
};

// A kept descriptor lets a peer open the chunk while this process is stopped, and others keep it
// beyond this process's end. But a model may lie on thousands of chunks.
bool Directory::should_keep(const os::Handle& descriptor) const {
    return !ipc::can_offer_on_demand() ||
           (descriptors_ < os::handle_limit() / 4 && !ipc::is_among_last(descriptor));
}

Result<Owned<Directory>> Directory::create(VirtualMemory& memory, CUcontext context) {
    if (!memory.is_exportable()) {
        return fail(kNotSupported, "the device can't export virtual memory; use the plain mode");
    }
    auto made = make<Directory>(memory, context);
    UMF_TRY(made);
    Directory& directory = **made;
    const size_t size = round_up(memory.page_count() * sizeof(Entry), os::page_size());
    auto object = os::create_fixed_object("umf-cuda-directory", size);
    UMF_TRY(object);
    UMF_TRY(os::Mapping::of(*object, {.size = size}).store(&directory.entries_));
    directory.object_.reset(std::move(*object));
    UMF_TRY(directory.offer_.publish(directory.object_));
    return made;
}

Directory::~Directory() {
    const Lock lock(memory_.mutex);
    for (Chunk* chunk = memory_.first_chunk_from(0); chunk != nullptr;
         chunk = AddressTree<Chunk>::next(*chunk)) {
        chunk->attachment.reset();
    }
}

umf_result_t Directory::list(Chunk& chunk) {
    if (chunk.attachment && Listing::of(chunk)->lost()) {
        chunk.attachment.reset();
    }
    if (!chunk.attachment) {
        const size_t page = (chunk.range.base - memory_.base()) / memory_.page_size();
        auto listing = make<Listing>(*this, chunk, static_cast<Entry*>(entries_.address())[page]);
        UMF_TRY(listing);
        {
            const Unlock unlocked(memory_.mutex);
            UMF_TRY((*listing)->publish());
        }
        chunk.attachment = std::move(*listing);
    }
    ++Listing::of(chunk)->spans;
    return kOk;
}

void Directory::unlist(Chunk* first, size_t count) {
    for (Chunk* chunk = first; count-- != 0; chunk = AddressTree<Chunk>::next(*chunk)) {
        if (--Listing::of(*chunk)->spans == 0) {
            chunk->attachment.reset();
        }
    }
}

Result<SharedSpan> Directory::offer(Range range, uint64_t& offset) {
    UMF_TRY(memory_.check_allocated(range, false));
    const Lock lock(memory_.mutex);
    Chunk* first = memory_.first_chunk_from(range.base);
    SharedSpan span{offer_.route(), memory_.page_size(),
                    (first->range.base - memory_.base()) / memory_.page_size()};
    for (Chunk* chunk = first; chunk != nullptr && chunk->range.base < range.end();
         chunk = AddressTree<Chunk>::next(*chunk)) {
        if (const umf_result_t listed = list(*chunk); listed != kOk) {
            unlist(first, span.chunk_count);
            return listed;
        }
        ++span.chunk_count;
        span.digest = digest_with(span.digest, Listing::of(*chunk)->entry);
    }
    offset = range.base - first->range.base;
    return span;
}

umf_result_t Directory::withdraw(const SharedSpan& span) {
    if (span.directory.secret != offer_.route().secret) {
        return fail(kInvalidArgument, "the handle is from another provider");
    }
    const Lock lock(memory_.mutex);
    Chunk* first = memory_.first_chunk_from(memory_.base() + span.first_page * span.page_size);
    uint64_t digest = 0;
    size_t count = 0;
    for (Chunk* chunk = first; chunk != nullptr && chunk->attachment && count < span.chunk_count;
         chunk = AddressTree<Chunk>::next(*chunk), ++count) {
        digest = digest_with(digest, Listing::of(*chunk)->entry);
    }
    if (digest == span.digest) {
        unlist(first, count);
    }
    return kOk;
}

Result<Owned<ImportedSpan>> ImportedSpan::open(const SharedSpan& span, CUdevice device) {
    auto made = make<ImportedSpan>();
    UMF_TRY(made);
    ImportedSpan& imported = **made;
    UMF_TRY(with_entries(span, [&](const Vector<Entry>& entries) {
        size_t pages = 0;
        for (const Entry& entry : entries) {
            pages += entry.pages;
        }
        UMF_TRY(imported.reservation_.reserve(pages * span.page_size, span.page_size));
        uintptr_t address = imported.range().base;
        for (const Entry& entry : entries) {
            const Range range{address, entry.pages * span.page_size};
            auto descriptor = ipc::fetch(entry.route);
            UMF_TRY(descriptor);
            auto chunk = make<Chunk>(range);
            UMF_TRY(chunk);
            UMF_TRY((*chunk)->import(*descriptor));
            UMF_TRY((*chunk)->map(Devices(1) << static_cast<size_t>(device)));
            UMF_TRY(imported.chunks_.push_back(std::move(*chunk)));
            address = range.end();
        }
        return kOk;
    }));
    return made;
}

umf_result_t ImportedSpan::close() {
    umf_result_t result = kOk;
    for (const Owned<Chunk>& chunk : chunks_) {
        keep_first_failure(result, chunk->release());
    }
    chunks_.clear();
    keep_first_failure(result, reservation_.release());
    return result;
}

} // namespace umf::cuda
