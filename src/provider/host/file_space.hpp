// The parts of a file that one provider has appended, or has taken over for claims. Nothing of ours
// is written into it. Providers agree through the file's length: each changes it only under one
// lock, and cuts off only its own parts. Each also keeps a shared lock from its lowest offset on,
// its mark, and old bytes are taken over only below the marks of all others.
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

    struct Found {
        Range part;
        // From the part's start. They include all that was in the file before.
        size_t old_bytes = 0;
    };

    // The longest part around the offsets that is free or old.
    Result<Found> take_around(Range offsets);

    // For such a part that could not be mapped: all of it is then old.
    void put_back(Range part);

    // Frees all old bytes that are in no part. Fails if the file has another user.
    umf_result_t release_old();

    // Cuts off what was appended beyond `kept_end`, as far back as nobody else has appended.
    // Call it last, with all mappings gone.
    umf_result_t trim(uint64_t kept_end);

private:
    class LengthLock;

    umf_result_t adopt_file(os::Handle file) UMF_REQUIRES(handles_mutex_);
    Result<os::Handle> open_again() const;
    Result<const os::Handle*> locks();
    umf_result_t append(const LengthLock& lock, uint64_t new_length) UMF_REQUIRES(mutex_);
    umf_result_t set_mark(std::optional<uint64_t> offset);
    Result<std::optional<uint64_t>> lowest_foreign_mark(uint64_t length);
    Result<bool> take_over_old(uint64_t length) UMF_REQUIRES(mutex_);
    Result<bool> has_consumers(uint64_t length);
    umf_result_t cut(uint64_t new_length, uint64_t patience_ms) UMF_REQUIRES(mutex_);

    Settings settings_;
    os::ObjectId identity_;
    // Keeps the file in being, or one that took its path could have its identity too.
    os::Mapping pin_;
    // Locked through file_, which children share.
    Range guard_;
    uint64_t forks_at_start_ = 0;

    Mutex mutex_;
    uint64_t lowest_ UMF_GUARDED_BY(mutex_) = 0;
    RangeSet appended_ UMF_GUARDED_BY(mutex_);
    RangeSet free_ UMF_GUARDED_BY(mutex_);
    // Taken over, and not yet in a part, which then counts as appended.
    RangeSet old_ UMF_GUARDED_BY(mutex_);
    // Old bytes were mapped by peers of an earlier provider when they were taken over.
    bool had_consumers_ UMF_GUARDED_BY(mutex_) = false;

    Mutex handles_mutex_;
    os::WatchedHandle file_ UMF_GUARDED_BY(handles_mutex_);
    // Locked through file_. It changes only under the lock of the length.
    std::optional<uint64_t> mark_ UMF_GUARDED_BY(handles_mutex_);
    // Holds a lock only during a call, so it can simply be opened again too.
    os::UninheritedHandle locks_ UMF_GUARDED_BY(handles_mutex_);
};

} // namespace umf
