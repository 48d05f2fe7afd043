#include "observe/profile_store.hpp"

#include "utils/os/heap_object.hpp"
#include "utils/os/platform.hpp"
#include "utils/os/system.hpp"

namespace umf::profile {
namespace {

constexpr size_t kFirstCapacity = 64;
constexpr size_t kMostRecords = size_t{1} << 24;

// A program that has closed our descriptor can be found again within this many samples.
constexpr size_t kAdditionsPerCheck = 16;

} // namespace

Result<os::Handle> Store::open_object() {
    auto object = path_.empty() ? os::create_anonymous_object(kLabel)
                                : os::open_or_create_file(path_.c_str());
    if constexpr (!os::kIsWindows) {
        UMF_TRY(object);
        *object = os::move_aside(std::move(*object));
    }
    return object;
}

umf_result_t Store::open(const char* folder, size_t interval) {
    if (*folder != '\0' && !path_.append("%s/%s.%u", folder, kLabel, os::process_id())) {
        return fail(kInvalidArgument, "the folder's name is too long");
    }
    UMF_TRY(provide(kFirstCapacity));
    header() = {kSignature, interval, 0, os::process_id(), {}};
    os::FilePath program;
    os::locate_file_of({}, program);
    std::copy_n(program.c_str(), std::min(program.size(), sizeof header().command - 1),
                header().command);
    return kOk;
}

// Lengthens the object, and opens it again, or another, if the program has closed it.
umf_result_t Store::provide(size_t capacity) {
    const bool reopens = !object_.get();
    if (reopens) {
        auto object = open_object();
        UMF_TRY(object);
        // The file may be that of the program which this process ran before.
        UMF_TRY(capacity_ == 0 ? os::resize_object(*object, 0) : kOk);
        object_.reset(std::move(*object));
    }
    const size_t size = round_up(bytes_for(capacity), os::page_size());
    UMF_TRY(vacant_.reserve(capacity));
    UMF_TRY(os::resize_object(object_.get(), size));
    // So that a full disk drops samples, and sends no signal.
    if (const auto reserved = os::reserve_storage(object_.get(), {0, size});
        reserved != kNotSupported) {
        UMF_TRY(reserved);
    }
    auto mapping = os::Mapping::of(object_.get(), {.size = size});
    UMF_TRY(mapping);
    if (reopens && capacity_ != 0) {
        std::memcpy(mapping->address(), mapping_.address(), bytes_for(capacity_));
    }
    mapping_ = std::move(*mapping);
    for (size_t place = capacity; place > capacity_; --place) {
        UMF_TRY(vacant_.push_back(static_cast<uint32_t>(place - 1)));
    }
    capacity_ = capacity;
    return kOk;
}

umf_result_t Store::make_room() {
    if (vacant_.empty()) {
        return capacity_ < kMostRecords ? provide(capacity_ + capacity_ / 2) : kOutOfResources;
    }
    return ++additions_ % kAdditionsPerCheck == 0 && object_.lost() ? provide(capacity_) : kOk;
}

Result<uint32_t> Store::add(Record& record) {
    if (const umf_result_t result = make_room(); vacant_.empty()) {
        ++header().dropped;
        return result;
    }
    const uint32_t place = vacant_.back();
    vacant_.pop_back();
    record.stored_checksum = record.right_checksum();
    std::memcpy(&record_at(place), &record, offsetof(Record, sample) + record.length);
    return place;
}

void Store::remove(uint32_t place) {
    record_at(place).kind = Record::Vacant;
    report_cleanup(vacant_.push_back(place));
}

uint64_t Store::number_of(const os::LoadedCode& code) {
    // The name tells a library from one that was unloaded from the same place.
    const KnownModule wanted{code.range.base, checksum(code.name, std::strlen(code.name))};
    for (size_t index = 0; index < modules_.size(); ++index) {
        if (modules_[index].base == wanted.base && modules_[index].name_hash == wanted.name_hash) {
            return index + 1;
        }
    }
    if (modules_.size() == kMostModules || modules_.push_back(wanted) != kOk) {
        return 0;
    }
    // Static, since malloc may be called on a small stack.
    static constinit os::FilePath path;
    static constinit Record record{};
    path.cut_to(0);
    record.kind = Record::OfModule;
    record.length = sizeof(Module);
    record.module = {modules_.size(), os::locate_file_of(code, path), {}};
    std::copy_n(path.c_str(), std::min(path.size(), sizeof record.module.path - 1),
                record.module.path);
    if (!add(record)) {
        modules_.pop_back();
        return 0;
    }
    return modules_.size();
}

} // namespace umf::profile
