// The driver's allocations, and the buffers under them. All of it needs the driver's lock.
#pragma once

#include "core/memory.hpp"
#include "driver.hpp"

#include <map>
#include <optional>

namespace ze_driver {

// The descriptor that all exports of a buffer share. It is the driver's to close.
struct Export {
    explicit Export(test_driver::os::Handle object) : handle(test_driver::os::duplicate(object)) {}
    ~Export() { test_driver::os::close(handle); }
    Export(const Export&) = delete;
    Export& operator=(const Export&) = delete;

    test_driver::os::Handle handle;
    size_t references = 0;
    test_driver::Counted counted{"export"};
};

// Holds one allocation, or many small ones.
struct Buffer {
    // The descriptor, made on first need; kNoHandle after a failure.
    test_driver::os::Handle descriptor();
    // What a put does, and the free of any allocation in the buffer.
    void drop_reference();

    std::unique_ptr<test_driver::Mapping> mapping;
    size_t used = 0;
    std::optional<Export> exported;
};

enum class Origin { kAllocated, kImported, kOpened };

struct Allocation {
    Allocation(ze_context_handle_t owner, ze_device_handle_t home, ze_memory_type_t memory_type,
               Origin from)
        : context(owner), device(home), type(memory_type), origin(from),
          counted(from == Origin::kAllocated ? "memory" : "import") {}

    ze_context_handle_t context;
    ze_device_handle_t device;
    ze_memory_type_t type;
    Origin origin;
    uint32_t id = 0;
    TestZeAllocation facts{};
    std::shared_ptr<Buffer> buffer;
    std::byte* start = nullptr;
    test_driver::Counted counted;
};

using Allocations = std::map<const void*, std::unique_ptr<Allocation>>;

Allocations& allocations();
Allocation* starting_at(ze_context_handle_t context, const void* address);

// Makes an allocation live, at an offset in a backing that came from elsewhere.
ze_result_t place_at(std::unique_ptr<Allocation> allocation,
                     std::shared_ptr<test_driver::Backing> backing, size_t offset, void** address);

} // namespace ze_driver
