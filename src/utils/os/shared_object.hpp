// Objects that several processes can map. After a failure, last_error() holds the system's code.
#pragma once

#include "utils/os/file.hpp"
#include "utils/range.hpp"
#include "utils/text.hpp"

namespace umf::os {

// `label` shows in the system's listings. The object is empty and can grow.
Result<Handle> create_anonymous_object(const char* label);

// Memory hidden from the kernel (memfd_secret). Its size is fixed, and its pages can't be dropped.
Result<Handle> create_secret_object(uint64_t size);

// Sparse, and no process can change its size, so no peer can make a mapping of it fault.
Result<Handle> create_fixed_object(const char* label, uint64_t size);

Result<uint64_t> object_size(const Handle& object);
umf_result_t resize_object(const Handle& object, uint64_t size);

// Sets storage aside, so that using the range can't fail later. This and discard_storage give
// NOT_SUPPORTED where the file system or a sandbox has no way.
umf_result_t reserve_storage(const Handle& object, Range range);

// Gives storage back; the range then reads as zeros.
umf_result_t discard_storage(const Handle& object, Range range);

// Writes zeros, whatever the protection of the mappings. That takes storage, too.
umf_result_t write_zeros(const Handle& object, Range range);

// For a range that holds nothing, and so can be reserved everywhere.
inline umf_result_t reserve_unused_storage(const Handle& object, Range range) {
    const umf_result_t result = reserve_storage(object, range);
    return result == kNotSupported ? write_zeros(object, range) : result;
}

// The range then reads as zeros, and keeps the storage that it had. Where that storage is a disk's,
// the memory goes back.
umf_result_t erase_contents(const Handle& object, Range range);

inline constexpr size_t kLongestObjectName = 253;
using ObjectName = Text<kLongestObjectName>;

// The right to a name for shared memory. While this lives, or its process does, nobody using this
// library takes the name over; a name that a dead process left behind is taken over.
class NameClaim : Pinned {
public:
    // The first bytes of an object that can be named mark it as this library's.
    static uint64_t reserved_prefix();

    // Makes an object, which vanishes with its last user unless published under the same name.
    // One of the two gives INVALID_ARGUMENT if the name belongs to another object that is foreign
    // or in use.
    Result<Handle> create_object(const char* name);
    umf_result_t publish(const char* name);

    // In place of create_object, for an object of create_nameable_object.
    umf_result_t attach(const Handle& object);

    // Removes the name, unless this is a forked child or the name is now another object's.
    umf_result_t withdraw();

    ~NameClaim() { report_cleanup(withdraw()); }

private:
    LockHolder lock_;
    ObjectId object_;
    // Where objects can't be made without a name, the one that it has until it is published.
    ObjectName passing_name_;
    ObjectName name_;
};

Result<Handle> open_named_object(const char* name, bool writable);
Result<Handle> open_existing_file(const char* path, bool writable);

} // namespace umf::os
