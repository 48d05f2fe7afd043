// Users' files and DAX devices, and the locks by which processes share them. After a failure,
// last_error() holds the system's code.
#pragma once

#include "utils/fork.hpp"
#include "utils/os/memory.hpp"
#include "utils/range.hpp"
#include "utils/text.hpp"

#include <optional>

namespace umf::os {

inline constexpr size_t kLongestPath = 4095;
using FilePath = Text<kLongestPath>;

// For reading and writing. A missing file is made for its owner alone; an existing one is left as
// it is. Anything but a regular file is INVALID_ARGUMENT.
Result<Handle> open_or_create_file(const char* path);

// For reading and writing. Anything but a DAX device is INVALID_ARGUMENT.
Result<Handle> open_dax_device(const char* path);

// 0 where the system does not tell.
Result<uint64_t> dax_device_size(const Handle& device);

// The same object, opened anew for reading and writing. The result has locks of its own.
Result<Handle> reopen(const Handle& object);

// Names an existing file from any working directory.
umf_result_t make_absolute(const char* path, FilePath& absolute);

// Whether View::synchronous works for this file.
Result<bool> maps_synchronously(const Handle& file);

// What the file is mapped and sized in: a huge page on hugetlbfs.
Result<size_t> file_page_size(const Handle& file);

// Fails at once where reserve_storage would first fill the file system.
umf_result_t check_room(const Handle& file, uint64_t size);

// A lock belongs to one opening of an object and to the mappings made from it, and ends when the
// last of these goes. An opening's locks never conflict with each other.
enum class LockKind { Shared, Exclusive };

// Two spaces of offsets to lock, far beyond any byte that a file can have, so that the locks hinder
// no reading or writing.
inline constexpr uint64_t kLockSpaceSize = uint64_t{1} << 60;
inline constexpr uint64_t kOwnerLocks = 4 * kLockSpaceSize;
inline constexpr uint64_t kUserLocks = 5 * kLockSpaceSize;

// False if another opening has a conflicting lock.
Result<bool> try_lock(const Handle& opening, Range range, LockKind kind);
umf_result_t unlock(const Handle& opening, Range range);

// The end of one lock that another opening has in the range, or nothing.
Result<std::optional<uint64_t>> end_of_foreign_lock(const Handle& opening, Range range);

// An opening whose locks last even if the program closes its descriptor, since a mapping is made
// from it. A forked child has neither.
class LockHolder : Pinned {
public:
    ~LockHolder() { close(); }

    // Opens the object anew. `page` is the least of it that can be mapped.
    umf_result_t open(const Handle& object, size_t page);
    void close() {
        if (!holds()) {
            anchor_.release();
        }
        anchor_ = {};
        opened_ = ProcessStamp::none();
        report_cleanup(handle_.close());
    }

    // Whether this process has the locks. It can change them only while the handle is not lost.
    bool holds() const { return !opened_.inherited(); }
    const WatchedHandle& handle() const { return handle_; }

private:
    UninheritedHandle handle_;
    Mapping anchor_;
    ProcessStamp opened_ = ProcessStamp::none();
};

} // namespace umf::os
