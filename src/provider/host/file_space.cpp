#include "provider/host/file_space.hpp"

#include "utils/os/platform.hpp"
#include "utils/os/shared_object.hpp"
#include "utils/os/system.hpp"
#include "utils/vector.hpp"

namespace umf {
namespace {

constexpr uint64_t kPatienceMs = 5000;

constinit std::atomic<uint64_t> forks_begun{0};
constinit ForkHandler fork_counter{.before = [] { ++forks_begun; }};

// The first owner lock is that of the length.
Range mark_from(uint64_t offset) {
    return {os::kOwnerLocks + 1 + offset, os::kLockSpaceSize / 2 - offset};
}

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
        space.set_mark(space.lowest_ = length.length()) != kOk ||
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
    if (mark_) {
        UMF_TRY(os::try_lock(file, mark_from(*mark_), os::LockKind::Shared));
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
    if (added.base < lowest_) {
        UMF_TRY(set_mark(lowest_ = added.base));
    }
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

umf_result_t FileSpace::set_mark(std::optional<uint64_t> offset) {
    auto opening = file();
    UMF_TRY(opening);
    const Lock lock(handles_mutex_);
    UMF_TRY(mark_ ? os::unlock(**opening, mark_from(*mark_)) : kOk);
    mark_ = offset;
    auto locked = offset ? os::try_lock(**opening, mark_from(*offset), os::LockKind::Shared) : true;
    UMF_TRY(locked);
    return *locked ? kOk : fail(kUnknown, "a program has locked all of the file");
}

// At most the length. Windows tells neither where a lock starts nor whose it is.
Result<std::optional<uint64_t>> FileSpace::lowest_foreign_mark(uint64_t length) {
    auto opening = locks();
    UMF_TRY(opening);
    auto any = os::end_of_foreign_lock(**opening, mark_from(0));
    if (!any || !*any) {
        return any;
    }
    uint64_t below = 0;
    while (below < length) {
        const uint64_t middle = below + (length - below) / 2;
        auto marked = os::end_of_foreign_lock(**opening, {mark_from(middle).base, 1});
        UMF_TRY(marked);
        (*marked ? length : below) = *marked ? middle : middle + 1;
    }
    return std::optional(below);
}

Result<bool> FileSpace::has_consumers(uint64_t length) {
    auto opening = locks();
    UMF_TRY(opening);
    auto user = os::end_of_foreign_lock(**opening, {os::kUserLocks, std::max<size_t>(length, 1)});
    UMF_TRY(user);
    return user->has_value();
}

// With the lock of the length. True if the file has other providers.
Result<bool> FileSpace::take_over_old(uint64_t length) {
    UMF_TRY(set_mark(std::nullopt));
    auto foreign = lowest_foreign_mark(length);
    const uint64_t limit = foreign ? foreign->value_or(length) : 0;
    UMF_TRY(set_mark(lowest_ = limit != 0 ? 0 : lowest_));
    UMF_TRY(foreign);
    const size_t before = old_.bytes();
    for (uint64_t end = limit; end != 0;) {
        const Range own = appended_.run_at_or_before(end - 1);
        if (own.end() < end && !old_.add({own.end(), end - own.end()})) {
            return kOutOfMemory;
        }
        end = own.base;
    }
    if (old_.bytes() != before && !had_consumers_) {
        UMF_TRY(has_consumers(old_.last_run().end()).store(&had_consumers_));
    }
    return foreign->has_value();
}

Result<FileSpace::Found> FileSpace::take_around(Range offsets) {
    const Lock lock(mutex_);
    LengthLock length;
    UMF_TRY(length.acquire(*this, kPatienceMs));
    auto others = take_over_old(length.length());
    UMF_TRY(others);
    const auto run_at = [&](uint64_t offset) UMF_UNCHECKED_LOCKS {
        const Range old = old_.run_at(offset);
        return old.size != 0 ? old : free_.run_at(offset);
    };
    uint64_t first = offsets.base;
    uint64_t end = offsets.base;
    for (Range run; (run = run_at(end)).size != 0;) {
        end = run.end();
    }
    for (Range run; first != 0 && (run = run_at(first - 1)).size != 0;) {
        first = run.base;
    }
    // A root may be longer than a new file is.
    const bool is_root = offsets.base == 0 && length.length() <= settings_.least_length;
    const bool ends_file = end == length.length() && end != offsets.base;
    if (offsets.end() > length.length() && !(is_root && ends_file)) {
        return fail(kInvalidArgument, "%zu bytes at offset %zu pass the end of %s", offsets.size,
                    offsets.base, settings_.path);
    }
    first = round_up(first, settings_.unit);
    end = ends_file ? round_up(std::max<uint64_t>(end, offsets.end()), settings_.unit)
                    : round_down(end, settings_.unit);
    if (offsets.base < first || offsets.end() > end) {
        return *others
                   ? fail(kOutOfResources,
                          "another provider may be using those bytes of %s; destroy it first",
                          settings_.path)
                   : fail(kInvalidArgument, "those bytes lie across the edge of memory that "
                                            "this provider has mapped; claim before allocating");
    }
    if (end > length.length()) {
        auto opening = file();
        UMF_TRY(opening);
        UMF_TRY(os::check_room(**opening, end - length.length()));
        UMF_TRY(append(length, end));
    }
    const Range part{first, end - first};
    const Range last_old = overlap(old_.run_at_or_before(part.last()), part);
    old_.remove(part);
    free_.remove(part);
    appended_.add(part);
    return Found{part, last_old.size != 0 ? last_old.end() - first : 0};
}

void FileSpace::put_back(Range part) {
    const Lock lock(mutex_);
    appended_.remove(part);
}

umf_result_t FileSpace::release_old() {
    Vector<Range> parts;
    {
        const Lock lock(mutex_);
        LengthLock length;
        UMF_TRY(length.acquire(*this, kPatienceMs));
        auto others = take_over_old(length.length());
        UMF_TRY(others);
        if (*others) {
            return fail(kOutOfResources,
                        "another provider uses %s, or a forked child of one; end that first",
                        settings_.path);
        }
        UMF_TRY(had_consumers_ ? has_consumers(length.length()).store(&had_consumers_) : kOk);
        if (had_consumers_) {
            return fail(kOutOfResources,
                        "a peer of an earlier provider still maps %s; have it close its blocks and "
                        "call umfxIPCTrim",
                        settings_.path);
        }
        for (const RangeSet::Run& run : old_.runs()) {
            UMF_TRY(parts.push_back(run.range));
        }
        for (const Range& part : parts) {
            old_.remove(part);
            appended_.add(part);
        }
    }
    umf_result_t result = kOk;
    for (const Range& part : parts) {
        keep_first_failure(result, give_back(part));
    }
    return result;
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
    // A forked child has the same opening, but no right to shared memory.
    UMF_TRY(settings_.children_inherit ? kOk : set_mark(std::nullopt));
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
