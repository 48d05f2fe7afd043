// Sharing virtual memory. A block may lie on any number of chunks, each with a descriptor of its
// own, so a blob can't list them. It names the exporter's directory instead: a shared table, by
// page, of the chunks on offer.
#pragma once

#include "ipc/offer.hpp"
#include "provider/cuda/virtual_memory.hpp"
#include "utils/function_ref.hpp"
#include "utils/os/memory.hpp"

namespace umf::cuda {

// Part of the handle format.
struct SharedSpan {
    ipc::Route directory;
    uint64_t page_size = 0;
    uint64_t first_page = 0;
    uint64_t chunk_count = 0;
    // Of the chunks' entries. Every offer has a new secret, so it fits no later chunks.
    uint64_t digest = 0;
};

// The exporter never reads it back, so what a peer writes there can't harm it. One thread at a time
// may call it, while others allocate and free.
class Directory : public metadata::Object, Pinned {
public:
    static Result<Owned<Directory>> create(VirtualMemory& memory, CUcontext context);
    Directory(VirtualMemory& memory, CUcontext context) : memory_(memory), context_(context) {}
    // Withdraws every chunk.
    ~Directory();

    // The program has closed its descriptor, so no peer can reach it.
    bool lost() const { return object_.lost(); }

    // Offers the chunks under a part of an allocation. `offset` receives its place in the first.
    Result<SharedSpan> offer(Range range, uint64_t& offset);
    // Chunks that are in no other span are withdrawn. Does nothing if they have been freed.
    umf_result_t withdraw(const SharedSpan& span);

private:
    class Listing;

    bool should_keep(const os::Handle& descriptor) const;
    umf_result_t list(Chunk& chunk) UMF_REQUIRES(memory_.mutex);
    void unlist(Chunk* first, size_t count) UMF_REQUIRES(memory_.mutex);

    VirtualMemory& memory_;
    CUcontext const context_;
    // Those that listings keep open.
    std::atomic<size_t> descriptors_{0};
    os::WatchedHandle object_;
    os::Mapping entries_;
    ipc::Offer offer_;
};

// The directory's route, and then each chunk's.
umf_result_t for_each_route(const SharedSpan& span,
                            FunctionRef<umf_result_t(const ipc::Route&)> visit);

// Another process's chunks, mapped side by side as they lie there. Needs a current context.
class ImportedSpan : public metadata::Object, Pinned {
public:
    static Result<Owned<ImportedSpan>> open(const SharedSpan& span, CUdevice device);
    Range range() const { return reservation_.range(); }
    umf_result_t close();

private:
    Reservation reservation_;
    Vector<Owned<Chunk>> chunks_;
};

} // namespace umf::cuda
