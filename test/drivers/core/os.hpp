// All that the test drivers need from the operating system. One file implements it for each.
#pragma once

#include <cstddef>
#include <cstdint>

namespace test_driver::os {

// A descriptor or a Win32 handle of a shared-memory object.
using Handle = intptr_t;
constexpr Handle kNoHandle = -1;

uint32_t process_id();

// Each of these three returns a handle to close, or kNoHandle. A new object reads as zeros.
Handle create_object(size_t size);
Handle duplicate(Handle object);
Handle duplicate_from(uint32_t process, Handle object);
void close(Handle object);

// Maps a whole object for reading and writing and stores its size, which may have been rounded up
// to pages. Null if the handle is not a shared-memory object.
std::byte* map(Handle object, size_t* size);
void unmap(std::byte* view, size_t size);

// Address space that faults when touched, or null.
std::byte* reserve(size_t size);
void unreserve(std::byte* range, size_t size);

} // namespace test_driver::os
