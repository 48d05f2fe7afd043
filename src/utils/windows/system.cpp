#include "utils/os/system.hpp"
#include "utils/mutex.hpp"
#include "utils/windows/win32.hpp"

#include <cstdlib>

namespace umf::os {
namespace {

// Callers keep what environment() gives them, so each distinct value is kept for good.
struct Setting : metadata::Object {
    Vector<char> value;
    Setting* next = nullptr;
};

constinit Mutex settings_mutex;
constinit Setting* settings = nullptr;

// Terminated UTF-8, since the system's code page may lack a path's letters. Empty if it is unset.
Vector<char> read_variable(const char* name) {
    // Names are ASCII. Asking so takes no memory for the variables that are not set.
    if (GetEnvironmentVariableA(name, nullptr, 0) == 0) {
        return {};
    }
    auto wide_name = widen(name);
    const DWORD room = wide_name ? GetEnvironmentVariableW(wide_name->data(), nullptr, 0) : 0;
    constexpr size_t kMostBytesPerUnit = 3;
    Vector<wchar_t> wide;
    Vector<char> value;
    if (room == 0 || wide.resize(room) != kOk || value.resize(room * kMostBytesPerUnit) != kOk ||
        GetEnvironmentVariableW(wide_name->data(), wide.data(), room) >= room ||
        WideCharToMultiByte(CP_UTF8, 0, wide.data(), -1, value.data(),
                            static_cast<int>(value.size()), nullptr, nullptr) == 0) {
        return {};
    }
    return value;
}

void write_all(HANDLE file, std::string_view text) {
    DWORD written = 0;
    while (!text.empty() &&
           WriteFile(file, text.data(), static_cast<DWORD>(text.size()), &written, nullptr) &&
           written != 0) {
        text.remove_prefix(written);
    }
}

} // namespace

uint32_t process_id() {
    return GetCurrentProcessId();
}

uint32_t thread_id() {
    return GetCurrentThreadId();
}

unsigned online_cpu_count() {
    return std::max<unsigned>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS), 1);
}

size_t cache_line_size() {
    return kCacheLine;
}

// Not getenv: each C runtime in a process has its own copy, which misses the others' changes.
const char* environment(const char* name) {
    const KeepLastError kept;
    Vector<char> value = read_variable(name);
    Owned<Setting> setting(!value.empty() ? new Setting : nullptr);
    if (!setting) {
        return nullptr;
    }
    setting->value.swap(value);
    const Lock lock(settings_mutex);
    for (const Setting* known = settings; known != nullptr; known = known->next) {
        if (std::strcmp(known->value.data(), setting->value.data()) == 0) {
            return known->value.data();
        }
    }
    setting->next = settings;
    settings = setting.release();
    return settings->value.data();
}

uint64_t monotonic_milliseconds() {
    return GetTickCount64();
}

Text<31> local_time_text() {
    SYSTEMTIME now;
    GetLocalTime(&now);
    Text<31> text;
    text.append("%04d-%02d-%02dT%02d:%02d:%02d", now.wYear, now.wMonth, now.wDay, now.wHour,
                now.wMinute, now.wSecond);
    return text;
}

Result<uint64_t> random_word() {
    unsigned high = 0;
    unsigned low = 0;
    if (rand_s(&high) != 0 || rand_s(&low) != 0) {
        return fail(kUnknown, "cannot get random bytes");
    }
    return from_halves(high, low);
}

const int kInvalidParameterError = ERROR_INVALID_PARAMETER;
const int kNoMemoryError = ERROR_NOT_ENOUGH_MEMORY;

int last_error() {
    return static_cast<int>(GetLastError());
}

void set_last_error(int code) {
    SetLastError(static_cast<DWORD>(code));
}

Text<127> error_text(int code) {
    constexpr DWORD kFlags =
        FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
    char buffer[512];
    const std::string_view message(buffer, FormatMessageA(kFlags, nullptr, static_cast<DWORD>(code),
                                                          0, buffer, sizeof buffer, nullptr));
    Text<127> text(message);
    constexpr size_t kRoomBesideNumber = 127 - sizeof " (error -2147483648)";
    text.cut_to(std::min(message.find_last_not_of(". \r\n") + 1, kRoomBesideNumber));
    text.append(text.empty() ? "error %d" : " (error %d)", code);
    return text;
}

Shortage shortage_in(int code) {
    if (code == ERROR_NOT_ENOUGH_MEMORY || code == ERROR_OUTOFMEMORY ||
        code == ERROR_COMMITMENT_LIMIT || code == ERROR_DISK_FULL) {
        return Shortage::Room;
    }
    return code == ERROR_TOO_MANY_OPEN_FILES ? Shortage::Handles : Shortage::None;
}

Result<Handle> open_for_reading(const char* path) {
    return open_path(path, GENERIC_READ, OPEN_EXISTING);
}

Result<size_t> read_some(const Handle& file, void* buffer, size_t size) {
    DWORD count = 0;
    if (!ReadFile(win32(file), buffer, low_half(std::min<size_t>(size, MAXDWORD)), &count,
                  nullptr)) {
        return fail_win32(kInvalidArgument, "read the file");
    }
    return size_t{count};
}

Result<Handle> open_for_append(const char* path) {
    return open_path(path, FILE_APPEND_DATA, OPEN_ALWAYS);
}

void write_text(const Handle& file, std::string_view text) {
    write_all(win32(file), text);
}

void write_text(Stream stream, std::string_view text) {
    write_all(GetStdHandle(stream == Stream::Output ? STD_OUTPUT_HANDLE : STD_ERROR_HANDLE), text);
}

} // namespace umf::os
