// The memory of a simulated GPU. The bytes live in shared-memory objects, so they really cross
// processes; device addresses fault when the host touches them. Everything is thread-safe.
#pragma once

#include "os.hpp"

#include <memory>

namespace test_driver {

// Physical memory: a shared-memory object, and the view through which the driver reaches it.
class Backing {
public:
    // Both return null on failure. `adopt` takes the handle over, also when it fails.
    static std::shared_ptr<Backing> create(size_t size);
    static std::shared_ptr<Backing> adopt(os::Handle object);

    Backing(os::Handle object, std::byte* bytes, size_t size)
        : object_(object), bytes_(bytes), size_(size) {}
    ~Backing();
    Backing(const Backing&) = delete;
    Backing& operator=(const Backing&) = delete;

    os::Handle handle() const { return object_; }
    std::byte* bytes() const { return bytes_; }
    size_t size() const { return size_; }

private:
    os::Handle object_;
    std::byte* bytes_;
    size_t size_;
};

// Address space that the host can't touch.
class Reservation {
public:
    // Null on failure. The alignment is 0 or a power of two.
    static std::unique_ptr<Reservation> create(size_t size, size_t alignment);
    ~Reservation() { os::unreserve(range_, range_size_); }
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;

    std::byte* address() const { return address_; }

private:
    Reservation(std::byte* range, size_t range_size, std::byte* address)
        : range_(range), range_size_(range_size), address_(address) {}

    std::byte* range_;
    size_t range_size_;
    std::byte* address_;
};

// While it lives, the device reaches a backing's bytes at an address.
class Mapping {
public:
    // At an address in a reservation of the caller's.
    Mapping(std::byte* address, std::shared_ptr<Backing> backing);
    // At a new address that the host can't touch, or null.
    static std::unique_ptr<Mapping> for_device(std::shared_ptr<Backing> backing, size_t alignment);
    // At the backing's own view, which the host can touch too. It is aligned to a page.
    static std::unique_ptr<Mapping> for_host(std::shared_ptr<Backing> backing);
    ~Mapping();
    Mapping(const Mapping&) = delete;
    Mapping& operator=(const Mapping&) = delete;

    std::byte* address() const { return address_; }
    const std::shared_ptr<Backing>& backing() const { return backing_; }

private:
    std::unique_ptr<Reservation> reservation_;
    std::byte* address_;
    std::shared_ptr<Backing> backing_;
};

// Where the driver finds the byte at a mapped address, or null. `run`, if given, receives the
// number of bytes from there to the end of the mapping.
std::byte* resolve(const void* address, size_t* run = nullptr);

// Whether mappings, one or several adjacent ones, cover the whole range.
bool is_mapped(const void* address, size_t size);

// Copies as the device would. An address in no mapping is taken as plain host memory, so a
// dangling device address faults.
void copy(void* to, const void* from, size_t size);

} // namespace test_driver
