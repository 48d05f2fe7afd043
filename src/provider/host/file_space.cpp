#include "provider/host/file_space.hpp"

#include "utils/os/platform.hpp"
#include "utils/os/shared_object.hpp"
#include "utils/os/system.hpp"

namespace umf {
namespace {

constexpr uint64_t kPatienceMs = 5000;

constinit std::atomic<uint64_t> forks_begun{0};
constinit ForkHandler fork_counter{.before = [] { ++forks_begun; }};

} // namespace

// The right to change the file's length. Holders keep it for two system calls.
class FileSpace::LengthLock : Pinned {
public:
    ~LengthLock() {
        if (held_) {
            report_cleanup(os::unlock(*opening_, kRange));
        }
    }

    umf_result_t acquire(FileSpace& space, uint64_t patience_ms) {
        UMF_TRY(space.locks().store(&opening_));
        const uint64_t start = os::monotonic_milliseconds();
        for (Backoff backoff;; backoff.pause()) {
            UMF_TRY(os::try_lock(*opening_, kRange, os::LockKind::Exclusive).store(&held_));
            if (held_) {
                return os::object_size(*opening_).store(&length_);
            }
            if (os::monotonic_milliseconds() - start >= patience_ms) {
                return fail(kUnknown, "cannot change the file's length: a program has locked all "
                                      "of the file, or was stopped while growing it");
            }
        }
    }

    // As it was found.
    uint64_t length() const { return length_; }
    umf_result_t resize(uint64_t length) const { return os::resize_object(*opening_, length); }

private:
    static constexpr Range kRange{os::kOwnerLocks, 1};

    const os::Handle* opening_ = nullptr;
    uint64_t length_ = 0;
    bool held_ = false;
};

Result<Owned<FileSpace>> FileSpace::create(os::Handle file, const Settings& settings) {
    auto made = make<FileSpace>();
    UMF_TRY(made);
    FileSpace& space = **made;
    space.settings_ = settings;
    UMF_TRY(os::identify(file.native()).store(&space.identity_));
    if constexpr (!os::kIsWindows) {
        UMF_TRY(
            os::Mapping::of(
                file, {.size = settings.unit, .protection = UMF_PROTECTION_NONE, .untouched = true})
                .store(&space.pin_));
    }
    if (settings.children_inherit) {
        auto place = os::random_word();
        UMF_TRY(place);
        space.guard_ = {os::kUserLocks + *place % os::kLockSpaceSize, 1};
        on_fork(fork_counter);
        space.forks_at_start_ = forks_begun;
    }
    {
        const Lock lock(space.handles_mutex_);
        UMF_TRY(space.adopt_file(std::move(file)));
    }
    UMF_TRY(space.locks());
    const Lock lock(space.mutex_);
    LengthLock length;
    if (length.acquire(space, kPatienceMs) != kOk ||
        (length.length() < settings.least_length &&
         space.append(length, settings.least_length) != kOk)) {
        return kUnknown;
    }
    return made;
}

Result<Owned<FileSpace>> FileSpace::create_another() {
    auto present = file();
    UMF_TRY(present);
    auto opening = os::reopen(**present);
    UMF_TRY(opening);
    return create(std::move(*opening), settings_);
}

umf_result_t FileSpace::adopt_file(os::Handle file) {
    if (guard_.size != 0) {
        UMF_TRY(os::try_lock(file, guard_, os::LockKind::Shared));
    }
    file_.reset(std::move(file));
    return kOk;
}

Result<os::Handle> FileSpace::open_again() const {
    auto file = os::open_existing_file(settings_.path, true);
    auto identity = file ? os::identify(file->native()) : file.code();
    if (identity.code() == kOutOfMemory) {
        return kOutOfMemory;
    }
    if (!identity || *identity != identity_) {
        return fail(kUnknown,
                    "the program has closed the provider's descriptor, and the file can't be "
                    "opened again as %s; leave the descriptor open, or make a new provider",
                    settings_.path);
    }
    return file;
}

Result<const os::Handle*> FileSpace::file() {
    const Lock lock(handles_mutex_);
    if (const os::Handle& file = file_.get()) [[likely]] {
        return &file;
    }
    auto file = locks_.get() ? os::reopen(locks_.get()) : open_again();
    UMF_TRY(file);
    UMF_TRY(adopt_file(std::move(*file)));
    return &file_.get();
}

Result<const os::Handle*> FileSpace::locks() {
    const Lock lock(handles_mutex_);
    if (const os::Handle& locks = locks_.get()) [[likely]] {
        return &locks;
    }
    auto locks = file_.get() ? os::reopen(file_.get()) : open_again();
    UMF_TRY(locks);
    locks_.reset(std::move(*locks));
    return &locks_.get();
}

umf_result_t FileSpace::append(const LengthLock& lock, uint64_t new_length) {
    const Range added{lock.length(), new_length - lock.length()};
    if (!appended_.add(added)) {
        return kOutOfMemory;
    }
    const umf_result_t result = free_.add(added) ? lock.resize(new_length) : kOutOfMemory;
    if (result != kOk) {
        appended_.remove(added);
        free_.remove(added);
    }
    return result;
}

// There are few parts, as they grow with the provider.
Result<Range> FileSpace::take(size_t size) {
    const Lock lock(mutex_);
    for (const RangeSet::Run& run : free_.runs()) {
        if (const Range part{round_up(run.range.base, settings_.unit), size};
            run.range.covers(part)) {
            free_.remove(part);
            return part;
        }
    }
    LengthLock length;
    UMF_TRY(length.acquire(*this, kPatienceMs));
    if (appended_.last_run().end() > length.length()) {
        return fail(kUnknown, "another program has cut the file short while it is in use");
    }
    const Range tail = free_.run_at(length.length() - 1);
    const Range part{round_up(tail.size != 0 ? tail.base : length.length(), settings_.unit), size};
    UMF_TRY(append(length, part.end()));
    free_.remove(part);
    return part;
}

umf_result_t FileSpace::discard(Range offsets) {
    auto opening = file();
    UMF_TRY(opening);
    const umf_result_t result = os::discard_storage(**opening, offsets);
    return result == kNotSupported ? kOk : result;
}

// Only the last run that we appended can be cut, and only while it ends the file.
umf_result_t FileSpace::cut(uint64_t new_length, uint64_t patience_ms) {
    const Range last = appended_.last_run();
    new_length = std::max<uint64_t>(new_length, last.base);
    if (new_length >= last.end()) {
        return kOk;
    }
    LengthLock length;
    UMF_TRY(length.acquire(*this, patience_ms));
    // Windows won't shorten a file that anyone has mapped; the surplus then stays.
    const umf_result_t result =
        length.length() == last.end() ? length.resize(new_length) : kNotSupported;
    if (result == kOk) {
        appended_.remove({new_length, last.end() - new_length});
        free_.remove({new_length, last.end() - new_length});
    }
    return result == kNotSupported ? kOk : result;
}

umf_result_t FileSpace::give_back(Range part) {
    constexpr uint64_t kShortPatienceMs = 20;
    umf_result_t result = discard(part);
    const Lock lock(mutex_);
    free_.add(part);
    const Range tail = free_.run_at(appended_.last_run().last());
    if (tail.size != 0 && (!settings_.children_inherit || forks_begun == forks_at_start_)) {
        keep_first_failure(
            result, cut(std::max<uint64_t>(tail.base, settings_.least_length), kShortPatienceMs));
    }
    return result;
}

umf_result_t FileSpace::trim(uint64_t kept_end) {
    auto opening = locks();
    UMF_TRY(opening);
    pin_ = {};
    {
        const Lock lock(handles_mutex_);
        UMF_TRY(file_.close());
    }
    if (guard_.size != 0) {
        auto child = os::end_of_foreign_lock(**opening, guard_);
        if (!child || *child) {
            return child.code();
        }
    }
    const Lock lock(mutex_);
    return cut(kept_end, kPatienceMs);
}

} // namespace umf
