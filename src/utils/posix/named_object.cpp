// POSIX shared memory by name. An object is marked and locked before it gets its name, so no
// process ever sees a live one that looks foreign or stale.
#include "utils/fork.hpp"
#include "utils/os/heap_object.hpp"
#include "utils/os/system.hpp"
#include "utils/posix/descriptor.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace umf::os {
namespace {

constexpr const char* kFolder = "/dev/shm";
constexpr char kMark[] = "libumf shared memory: stale unless its first byte is locked";

using Path = Text<kLongestObjectName + 16>;

Path path_of(const char* name) {
    Path path;
    path.append("%s/%s", kFolder, name);
    return path;
}

// Whoever unlinks a name holds the lock of the object that has it, so rivals can't both win.
umf_result_t unlink_locked(const Path& path, ObjectId object) {
    struct stat named {};
    const bool done = lstat(path.c_str(), &named) == 0 &&
                      (object != ObjectId{named.st_dev, named.st_ino} || unlink(path.c_str()) == 0);
    return done || errno == ENOENT ? kOk : fail_errno(kUnknown, "remove ", path.c_str());
}

umf_result_t remove_if_stale(const Path& path) {
    const NoFork no_fork;
    const int opened = open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (opened < 0 && errno == ENOENT) {
        return kOk;
    }
    auto object = adopt(opened, kInvalidArgument, "take over the existing ", path.c_str());
    UMF_TRY(object);
    char mark[sizeof kMark] = {};
    const ssize_t length = pread(opened, mark, sizeof mark, 0);
    if (length < 0 && is_shortage()) {
        return fail_errno(kUnknown, "read ", path.c_str());
    }
    if (length != sizeof mark || std::memcmp(mark, kMark, sizeof mark) != 0) {
        return fail(kInvalidArgument, "%s belongs to another program; choose another name",
                    path.c_str());
    }
    auto locked = try_lock_byte(*object, 0);
    UMF_TRY(locked);
    if (!*locked) {
        return fail(kInvalidArgument, "a live provider uses %s; choose another name", path.c_str());
    }
    auto identity = identify(object->native());
    UMF_TRY(identity);
    return unlink_locked(path, *identity);
}

umf_result_t drop_name(ObjectName& name) {
    if (!name.empty() && unlink(path_of(name.c_str()).c_str()) != 0) {
        return fail_errno(kUnknown, "remove shared memory ", name.c_str());
    }
    name = {};
    return kOk;
}

Result<Handle> marked(Result<Handle> object) {
    UMF_TRY(object);
    UMF_TRY(reserve_unused_storage(*object, {0, NameClaim::reserved_prefix()}));
    if (fchmod(descriptor(*object), 0600) != 0 ||
        pwrite(descriptor(*object), kMark, sizeof kMark, 0) != sizeof kMark) {
        return fail_errno(kUnknown, "prepare shared memory in ", kFolder);
    }
    return object;
}

} // namespace

uint64_t NameClaim::reserved_prefix() {
    return page_size();
}

Result<Handle> create_nameable_object() {
    const int opened = open(kFolder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (opened < 0 && (errno == EOPNOTSUPP || errno == EISDIR)) {
        return refuse(kNotSupported, "shared memory can't be made without a name here");
    }
    return marked(adopt(opened, kUnknown, "create shared memory in ", kFolder));
}

// Reads the folder by system calls, since opendir allocates.
void remove_stale_names(std::string_view prefix) {
    auto folder =
        adopt(open(kFolder, O_RDONLY | O_DIRECTORY | O_CLOEXEC), kUnknown, "read ", kFolder);
    alignas(dirent64) char entries[4 * kKiB];
    ssize_t size = 0;
    while (folder && (size = getdents64(descriptor(*folder), entries, sizeof entries)) > 0) {
        for (const char* next = entries; next < entries + size;) {
            const char* name = next + offsetof(dirent64, d_name);
            const char* number = name + std::min(prefix.size(), std::strlen(name));
            if (starts_with(name, prefix) && *number != '\0' &&
                number[std::strspn(number, "0123456789")] == '\0') {
                // A refusal means that the name is in use, or someone else's.
                static_cast<void>(remove_if_stale(path_of(name)));
            }
            decltype(dirent64::d_reclen) length = 0;
            std::memcpy(&length, next + offsetof(dirent64, d_reclen), sizeof length);
            next += length;
        }
    }
}

Result<Handle> NameClaim::create_object(const char* /*name*/) {
    auto object = create_nameable_object();
    if (object.code() == kNotSupported) {
        auto word = random_word();
        UMF_TRY(word);
        ObjectName name;
        name.append(".umf-%016llx", static_cast<unsigned long long>(*word));
        const Path path = path_of(name.c_str());
        object = adopt(open(path.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600), kUnknown,
                       "create ", path.c_str());
        UMF_TRY(object);
        passing_name_ = name;
        object = marked(std::move(object));
    }
    UMF_TRY(object);
    UMF_TRY(attach(*object));
    return object;
}

umf_result_t NameClaim::attach(const Handle& object) {
    name_ = {};
    UMF_TRY(identify(object.native()).store(&object_));
    UMF_TRY(lock_.open(object, page_size()));
    return try_lock_byte(lock_.handle().get(), 0).code();
}

umf_result_t NameClaim::publish(const char* name) {
    constexpr int kAttempts = 16;
    const Path path = path_of(name);
    const Path source = passing_name_.empty()
                            ? Path(path_of_descriptor(lock_.handle().get()).view())
                            : path_of(passing_name_.c_str());
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
        if (linkat(AT_FDCWD, source.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0) {
            name_.assign(name);
            return drop_name(passing_name_);
        }
        if (errno != EEXIST) {
            return fail_errno(kUnknown, "create ", path.c_str());
        }
        UMF_TRY(remove_if_stale(path));
    }
    return fail(kInvalidArgument, "other processes keep taking the name %s", path.c_str());
}

umf_result_t NameClaim::withdraw() {
    const ObjectName name = std::exchange(name_, {});
    UMF_TRY(drop_name(passing_name_));
    return name.empty() || !lock_.holds() ? kOk : unlink_locked(path_of(name.c_str()), object_);
}

Result<Handle> open_named_object(const char* name, bool writable) {
    const Path path = path_of(name);
    const int flags = (writable ? O_RDWR : O_RDONLY) | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    return adopt(open(path.c_str(), flags), kUnknown, "open ", path.c_str());
}

} // namespace umf::os
