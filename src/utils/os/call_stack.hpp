// The calling thread's stack, and the files that its code came from. None of this calls malloc, so
// malloc may call it. Linux only: elsewhere it finds nothing.
#pragma once

#include "utils/os/file.hpp"

namespace umf::os {

// Return addresses, innermost first. Tells how many there are, or fit.
size_t capture_call_stack(uint64_t* addresses, size_t room);

struct LoadedCode {
    Range range;
    // An address less this is the one in the file.
    uintptr_t bias = 0;
    // The loader's, which is empty for the program itself.
    const char* name = "";
};

// Its range is empty if the address is in no program or library.
LoadedCode loaded_code_at(uintptr_t address);

// Gives when the file was last written, in nanoseconds, or 0 if that is unknown.
uint64_t locate_file_of(const LoadedCode& code, FilePath& path);

} // namespace umf::os
