// The parts of a file that one provider has appended. No byte that was in the file before is ever
// among them, and nothing of ours is written into it. Providers agree through the file's length
// alone: each changes it only under one lock, and cuts off only what it has appended itself.
//
// If a process dies at any line, the kernel ends its locks, and its parts stay in the file.
#pragma once

#include "provider/host/range_set.hpp"
#include "utils/mutex.hpp"
#include "utils/os/file.hpp"

namespace umf {

// Thread-safe. It belongs to the process that made it.
class FileSpace : public metadata::Object, Pinned {
public:
    struct Settings {
        // Where the file can be opened again. It must outlive the space.
        const char* path = nullptr;
        // Parts start on multiples of this.
        size_t unit = 0;
        // The file is at least this long until trim().
        uint64_t least_length = 0;
        // Forked children go on using the mappings, so the file is not cut under them.
        bool children_inherit = false;
    };

    static Result<Owned<FileSpace>> create(os::Handle file, const Settings& settings);

    // For a forked child, to append parts of its own.
    Result<Owned<FileSpace>> create_another();

    // The opening to make mappings from, good for the present call. If the program has closed the
    // descriptor, the file is opened again.
    Result<const os::Handle*> file();

    // Lengthens the file if no free part fits. The part has no storage yet.
    Result<Range> take(size_t size);
    umf_result_t discard(Range offsets);

    // Discards the part, and cuts off the file's end if that is now free.
    umf_result_t give_back(Range part);

    // Cuts off what was appended beyond `kept_end`, as far back as nobody else has appended.
    // Call it last, with all mappings gone.
    umf_result_t trim(uint64_t kept_end);

private:
    class LengthLock;

    umf_result_t adopt_file(os::Handle file) UMF_REQUIRES(handles_mutex_);
    Result<os::Handle> open_again() const;
    Result<const os::Handle*> locks();
    umf_result_t append(const LengthLock& lock, uint64_t new_length) UMF_REQUIRES(mutex_);
    umf_result_t cut(uint64_t new_length, uint64_t patience_ms) UMF_REQUIRES(mutex_);

    Settings settings_;
    os::ObjectId identity_;
    // Keeps the file in being, or one that took its path could have its identity too.
    os::Mapping pin_;
    // Locked through file_, which children share.
    Range guard_;
    uint64_t forks_at_start_ = 0;

    Mutex mutex_;
    RangeSet appended_ UMF_GUARDED_BY(mutex_);
    RangeSet free_ UMF_GUARDED_BY(mutex_);

    Mutex handles_mutex_;
    os::WatchedHandle file_ UMF_GUARDED_BY(handles_mutex_);
    // Holds a lock only during a call, so it can simply be opened again too.
    os::UninheritedHandle locks_ UMF_GUARDED_BY(handles_mutex_);
};

} // namespace umf
