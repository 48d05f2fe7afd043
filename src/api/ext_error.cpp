#include "core/params.hpp"

#include <umf/ext/error.h>

#include <algorithm>

const char* umfxResultString(umf_result_t result) {
    const unsigned number = umf::number_of(result);
    return umf::result_text(static_cast<umf_result_t>(std::min<unsigned>(number, INT32_MAX)));
}

const char* umfxLastErrorText(void) {
    return umf::last_error_text();
}
