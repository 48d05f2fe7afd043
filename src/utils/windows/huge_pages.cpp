// Windows' large pages need a privilege, and can be neither purged nor freed in part.
#include "utils/os/huge_pages.hpp"

namespace umf::os {
namespace {

umf_result_t fail_unsupported(const char* caller = UMF_CALLER_NAME) {
    return fail({kNotSupported, caller}, "huge pages are not supported on Windows");
}

} // namespace

Result<size_t> transparent_huge_page_size() {
    return fail_unsupported();
}

Result<size_t> explicit_huge_page_size() {
    return fail_unsupported();
}

bool transparent_huge_pages_enabled(bool /*shared*/) {
    return false;
}

umf_result_t request_transparent_huge_pages(Range /*pages*/) {
    return fail_unsupported();
}

void advise_huge_pages(Range /*pages*/, bool /*wanted*/) {}

void collapse_into_huge_pages(Range /*pages*/) {}

Result<void*> map_private_huge(size_t /*size*/, size_t /*alignment*/, Protection /*protection*/) {
    return fail_unsupported();
}

Result<Handle> create_huge_object(const char* /*label*/) {
    return fail_unsupported();
}

umf_result_t populate(Range /*pages*/, Protection /*protection*/) {
    return fail_unsupported();
}

} // namespace umf::os
