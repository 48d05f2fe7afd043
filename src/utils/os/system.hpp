// Facts about the process and the machine, the system's error codes, and plain output.
#pragma once

#include "utils/os/handle.hpp"
#include "utils/text.hpp"

#include <string_view>

namespace umf::os {

uint32_t process_id();
uint32_t thread_id();
unsigned online_cpu_count();
size_t cache_line_size();

// NULL if unset, and in a program that runs with more privilege than its user has.
const char* environment(const char* name);

uint64_t monotonic_milliseconds();
Text<31> local_time_text();
Result<uint64_t> random_word();

// errno, or GetLastError().
extern const int kInvalidParameterError;
extern const int kNoMemoryError;
int last_error();
void set_last_error(int code);
Text<127> error_text(int code);

// What an error says has run out. Room is memory or storage.
enum class Shortage { None, Room, Handles };
Shortage shortage_in(int code);

class KeepLastError : Pinned {
public:
    ~KeepLastError() { set_last_error(code_); }
    int code() const { return code_; }

private:
    int code_ = last_error();
};

enum class Stream { Output, Error };

Result<Handle> open_for_reading(const char* path);

// Gives 0 at the end of the file.
Result<size_t> read_some(const Handle& file, void* buffer, size_t size);

Result<Handle> open_for_append(const char* path);

// For the log, which has nowhere to report its own failure.
void write_text(const Handle& file, std::string_view text);
void write_text(Stream stream, std::string_view text);

} // namespace umf::os
