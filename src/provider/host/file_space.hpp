// The parts of a file that one provider has appended. No byte that was in the file before is ever
// among them, and nothing of ours is written into it. Providers agree through the file's length
// alone: each changes it only under one lock, and cuts off only what it has appended itself.
//
// If a process dies at any line, the kernel ends its locks, and its parts stay in the file.
#pragma once

#include "heap/range_allocator.hpp"
#include "utils/os/file.hpp"

namespace umf {

// Not thread-safe. It belongs to the process that made it.
class FileSpace : public metadata::Object, Pinned {
public:
    // Parts start on multiples of `unit`.
    static Result<Owned<FileSpace>> create(os::Handle file, size_t unit);

    // The opening to make mappings from.
    const os::Handle& file() const { return file_; }
    bool inherited() const;

    // Sets no storage aside.
    umf_result_t grow_to(uint64_t length);

    // Lengthens the file if no free part fits. The part has no storage yet.
    Result<heap::Piece*> take(size_t size);
    umf_result_t reserve(Range offsets);
    umf_result_t discard(Range offsets);

    // Discards the part, too.
    umf_result_t give_back(heap::Piece& part);

    // Keeps trim() from cutting the file under a forked child that has inherited its mappings.
    umf_result_t guard_against_children();

    // Cuts off what was appended beyond `kept_end`, as far back as nobody else has appended.
    // Call it last, with all mappings gone.
    umf_result_t trim(uint64_t kept_end);

private:
    class LengthLock;

    umf_result_t append(uint64_t length, uint64_t new_length);

    size_t unit_ = 0;
    os::Handle file_;
    os::UninheritedHandle locks_;
    // Locked through file_, which children share.
    Range guard_;
    // What we have appended since anyone else last did.
    Range added_;
    heap::RangeAllocator parts_;
};

} // namespace umf
