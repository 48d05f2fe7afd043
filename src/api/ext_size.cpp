#include "utils/setting_text.hpp"

#include <umf/ext/size.h>

using namespace umf;

umf_result_t umfxParseSize(const char* text, size_t* size) {
    return text != nullptr && size != nullptr ? parse_size(text).store(size) : fail_null();
}
