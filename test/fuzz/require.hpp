#pragma once

#include <umf/ext/error.h>

#include <cstdio>
#include <cstdlib>

/// Ends the run as a crash, so that libFuzzer keeps the input.
#define REQUIRE(condition)                                                                         \
    ((condition) ? void()                                                                          \
                 : (std::fprintf(stderr, "%s:%d: not true: %s (last error: %s)\n", __FILE__,       \
                                 __LINE__, #condition, umfxLastErrorText()),                       \
                    std::abort()))
