#include "utils/os/call_stack.hpp"

namespace umf::os {

size_t capture_call_stack(uint64_t* /*addresses*/, size_t /*room*/) {
    return 0;
}

LoadedCode loaded_code_at(uintptr_t /*address*/) {
    return {};
}

uint64_t locate_file_of(const LoadedCode& /*code*/, FilePath& /*path*/) {
    return 0;
}

} // namespace umf::os
