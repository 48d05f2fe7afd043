// The process-wide log. Each line is one unbuffered write, so lines never interleave or linger.
#pragma once

#include "utils/result.hpp"
#include "utils/text.hpp"

#include <atomic>

namespace umf::log {

enum class Level : int { Debug, Info, Warning, Error, Fatal };

struct Settings {
    std::atomic<Level> level{Level::Error};
    std::atomic<Level> flush_level{Level::Error};
    std::atomic<bool> timestamp{false};
    std::atomic<bool> pid{false};
};

extern constinit Settings settings;

// "stdout", "stderr", or the path of a file to append to.
umf_result_t set_output(const char* destination);
umf_result_t send_to_file(const char* path);
Text<255> output_name();

// Returns to the defaults.
void reset();

struct Site {
    Site(Level severity, const char* caller = UMF_CALLER_NAME)
        : level(severity), function(caller) {}
    Level level;
    const char* function;
    // The line is written at any level, and to standard error while the log is off.
    bool even_without_output = false;
};

UMF_PRINTF(2) void write(Site site, const char* format, ...);

} // namespace umf::log
