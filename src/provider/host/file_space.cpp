#include "provider/host/file_space.hpp"

#include "utils/mutex.hpp"
#include "utils/os/shared_object.hpp"
#include "utils/os/system.hpp"

namespace umf {

// The right to change the file's length. Holders keep it for two system calls.
class FileSpace::LengthLock : Pinned {
public:
    explicit LengthLock(const FileSpace& space) : space_(space) {}
    ~LengthLock() {
        if (held_) {
            report_cleanup(os::unlock(space_.locks_.get(), kRange));
        }
    }

    // Gives the length.
    Result<uint64_t> acquire() {
        const uint64_t start = os::monotonic_milliseconds();
        for (Backoff backoff;; backoff.pause()) {
            UMF_TRY(
                os::try_lock(space_.locks_.get(), kRange, os::LockKind::Exclusive).store(&held_));
            if (held_) {
                return os::object_size(space_.locks_.get());
            }
            if (os::monotonic_milliseconds() - start > kPatienceMs) {
                return fail(kUnknown, "cannot change the file's length: a program has locked all "
                                      "of the file, or was stopped while growing it");
            }
        }
    }

private:
    static constexpr Range kRange{os::kOwnerLocks, 1};
    static constexpr uint64_t kPatienceMs = 5000;

    const FileSpace& space_;
    bool held_ = false;
};

Result<Owned<FileSpace>> FileSpace::create(os::Handle file, size_t unit) {
    auto space = make<FileSpace>();
    UMF_TRY(space);
    const NoFork no_fork;
    auto locks = os::reopen(file);
    UMF_TRY(locks);
    (*space)->locks_.reset(std::move(*locks));
    (*space)->file_ = std::move(file);
    (*space)->unit_ = unit;
    return space;
}

bool FileSpace::inherited() const {
    return !locks_.get();
}

umf_result_t FileSpace::append(uint64_t length, uint64_t new_length) {
    UMF_TRY(os::resize_object(file_, new_length));
    const uint64_t base = added_.end() == length ? added_.base : length;
    added_ = {base, new_length - base};
    const uint64_t start = round_up(length, unit_);
    if (start < new_length) {
        auto part = parts_.add_extent({start, new_length - start});
        UMF_TRY(part);
        const heap::Piece* previous = (*part)->in_order.previous;
        if (previous != nullptr && previous->range.end() == start) {
            parts_.join_extents(**part);
        }
    }
    return kOk;
}

umf_result_t FileSpace::grow_to(uint64_t length) {
    LengthLock lock(*this);
    auto present = lock.acquire();
    UMF_TRY(present);
    return *present < length ? append(*present, length) : kOk;
}

Result<heap::Piece*> FileSpace::take(size_t size) {
    if (auto part = parts_.take(size, unit_); !part || *part != nullptr) {
        return part;
    }
    LengthLock lock(*this);
    auto length = lock.acquire();
    UMF_TRY(length);
    const heap::Piece* last = parts_.pieces().last();
    if (last != nullptr && last->range.end() > *length) {
        return fail(kUnknown, "another program has cut the file short while it is in use");
    }
    const bool has_free_tail = last != nullptr && last->free && last->range.end() == *length;
    UMF_TRY(append(*length, (has_free_tail ? last->range.base : round_up(*length, unit_)) + size));
    return parts_.take(size, unit_);
}

umf_result_t FileSpace::reserve(Range offsets) {
    const umf_result_t result = os::reserve_storage(file_, offsets);
    return result == kNotSupported ? os::write_zeros(file_, offsets) : result;
}

umf_result_t FileSpace::discard(Range offsets) {
    const umf_result_t result = os::discard_storage(file_, offsets);
    return result == kNotSupported ? kOk : result;
}

umf_result_t FileSpace::give_back(heap::Piece& part) {
    const Range offsets = part.range;
    parts_.give_back(part);
    return discard(offsets);
}

umf_result_t FileSpace::guard_against_children() {
    auto place = os::random_word();
    UMF_TRY(place);
    guard_ = {os::kUserLocks + *place % os::kLockSpaceSize, 1};
    return os::try_lock(file_, guard_, os::LockKind::Shared).code();
}

umf_result_t FileSpace::trim(uint64_t kept_end) {
    UMF_TRY(file_.close());
    if (added_.size == 0 || kept_end >= added_.end()) {
        return kOk;
    }
    if (guard_.size != 0) {
        auto child = os::end_of_foreign_lock(locks_.get(), guard_);
        if (!child || *child) {
            return child.code();
        }
    }
    LengthLock lock(*this);
    auto length = lock.acquire();
    UMF_TRY(length);
    if (*length != added_.end()) {
        return kOk;
    }
    // Windows won't shorten a file that anyone has mapped; the surplus then stays.
    const umf_result_t result =
        os::resize_object(locks_.get(), std::max<uint64_t>(kept_end, added_.base));
    return result == kNotSupported ? kOk : result;
}

} // namespace umf
