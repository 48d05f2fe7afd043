// What a profiled process keeps for `umf profile`: a Header, and then as many Records as fit. It
// changes while it is read, so a record counts only if its checksum is right.
#pragma once

#include "utils/hash.hpp"

namespace umf::profile {

// Of the shared object, and the start of a file's name, which ends in the process id.
inline constexpr const char* kLabel = "umf-profile";
// "umfprof" and the layout's version.
inline constexpr uint64_t kSignature = 0x01'666f7270666d75;

inline constexpr size_t kMostFrames = 116;
inline constexpr size_t kMostModules = 4095;

// A frame is a return address. Unless the bits above these are 0, they are the number of a Module,
// and the address is the one in that file.
inline constexpr unsigned kAddressBits = 52;

// One live block.
struct Sample {
    uint64_t size;
    char pool[64];
    // Innermost first.
    uint64_t frames[kMostFrames];
};

// A program or library. Its number is its place among the others, from 1.
struct Module {
    uint64_t number;
    uint64_t written_at_ns;
    char path[sizeof(Sample) - 16];
};

struct Record {
    enum Kind : uint32_t { Vacant, OfSample, OfModule };

    uint64_t right_checksum() const {
        return checksum(&kind, sizeof kind + sizeof length + length);
    }

    uint64_t stored_checksum;
    Kind kind;
    // The bytes that count of what follows.
    uint32_t length;
    union {
        Sample sample;
        Module module;
    };
};

struct Header {
    uint64_t signature;
    // A block of n bytes is sampled with probability 1 - exp(-n / interval).
    uint64_t interval;
    // Samples that found no room.
    uint64_t dropped;
    uint64_t process;
    char command[256];
};

} // namespace umf::profile
