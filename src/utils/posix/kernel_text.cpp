#include "utils/posix/descriptor.hpp"

#include <cstdlib>

#include <fcntl.h>
#include <unistd.h>

namespace umf::os {

Result<KernelText> read_kernel_text(const char* path) {
    char bytes[kLongestKernelText];
    const Handle file(open(path, O_RDONLY | O_CLOEXEC));
    const ssize_t size = file ? read(descriptor(file), bytes, sizeof bytes) : -1;
    if (size < 0 && is_shortage()) {
        return fail_errno(kUnknown, "read ", path);
    }
    return KernelText({bytes, static_cast<size_t>(std::max<ssize_t>(size, 0))});
}

Result<uint64_t> read_kernel_number(const char* path, const char* label) {
    auto text = read_kernel_text(path);
    UMF_TRY(text);
    const char* found = std::strstr(text->c_str(), label);
    return found != nullptr ? std::strtoull(found + std::strlen(label), nullptr, 10) : 0;
}

} // namespace umf::os
