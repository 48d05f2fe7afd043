#include "memory.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

namespace test_driver {
namespace {

constexpr size_t kLargestObject = size_t{1} << 46;

struct Mappings {
    std::mutex mutex;
    std::map<const std::byte*, const Backing*> by_address;
};

Mappings& mappings() {
    static auto* const instance = new Mappings;
    return *instance;
}

} // namespace

std::shared_ptr<Backing> Backing::create(size_t size) {
    return size <= kLargestObject ? adopt(os::create_object(size)) : nullptr;
}

std::shared_ptr<Backing> Backing::adopt(os::Handle object) {
    if (object == os::kNoHandle) {
        return nullptr;
    }
    size_t size = 0;
    std::byte* bytes = os::map(object, &size);
    if (bytes == nullptr) {
        os::close(object);
        return nullptr;
    }
    return std::make_shared<Backing>(object, bytes, size);
}

Backing::~Backing() {
    os::unmap(bytes_, size_);
    os::close(object_);
}

std::unique_ptr<Reservation> Reservation::create(size_t size, size_t alignment) {
    alignment = std::max<size_t>(alignment, 1);
    std::byte* range =
        std::max(size, alignment) <= kLargestObject ? os::reserve(size + alignment) : nullptr;
    if (range == nullptr) {
        return nullptr;
    }
    const size_t padding = -reinterpret_cast<uintptr_t>(range) % alignment;
    return std::unique_ptr<Reservation>(new Reservation(range, size + alignment, range + padding));
}

Mapping::Mapping(std::byte* address, std::shared_ptr<Backing> backing)
    : address_(address), backing_(std::move(backing)) {
    const std::lock_guard lock(mappings().mutex);
    mappings().by_address[address_] = backing_.get();
}

std::unique_ptr<Mapping> Mapping::for_device(std::shared_ptr<Backing> backing, size_t alignment) {
    auto reservation = backing ? Reservation::create(backing->size(), alignment) : nullptr;
    if (!reservation) {
        return nullptr;
    }
    auto mapping = std::make_unique<Mapping>(reservation->address(), std::move(backing));
    mapping->reservation_ = std::move(reservation);
    return mapping;
}

std::unique_ptr<Mapping> Mapping::for_host(std::shared_ptr<Backing> backing) {
    if (!backing) {
        return nullptr;
    }
    std::byte* view = backing->bytes();
    return std::make_unique<Mapping>(view, std::move(backing));
}

Mapping::~Mapping() {
    const std::lock_guard lock(mappings().mutex);
    mappings().by_address.erase(address_);
}

std::byte* resolve(const void* address, size_t* run) {
    const auto* wanted = static_cast<const std::byte*>(address);
    const std::lock_guard lock(mappings().mutex);
    const auto after = mappings().by_address.upper_bound(wanted);
    if (after == mappings().by_address.begin()) {
        return nullptr;
    }
    const auto& [start, backing] = *std::prev(after);
    const auto offset = static_cast<size_t>(wanted - start);
    if (offset >= backing->size()) {
        return nullptr;
    }
    if (run != nullptr) {
        *run = backing->size() - offset;
    }
    return backing->bytes() + offset;
}

bool is_mapped(const void* address, size_t size) {
    size_t run = 0;
    for (size_t done = 0; done < size; done += run) {
        if (resolve(static_cast<const std::byte*>(address) + done, &run) == nullptr) {
            return false;
        }
    }
    return true;
}

void copy(void* to, const void* from, size_t size) {
    for (size_t done = 0; done < size;) {
        std::byte* target = static_cast<std::byte*>(to) + done;
        const std::byte* source = static_cast<const std::byte*>(from) + done;
        size_t target_run = size;
        size_t source_run = size;
        std::byte* target_view = resolve(target, &target_run);
        const std::byte* source_view = resolve(source, &source_run);
        const size_t step = std::min({size - done, target_run, source_run});
        std::memmove(target_view != nullptr ? target_view : target,
                     source_view != nullptr ? source_view : source, step);
        done += step;
    }
}

} // namespace test_driver
