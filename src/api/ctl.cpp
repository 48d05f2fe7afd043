#include "api/control_paths.hpp"
#include "core/api_calls.hpp"
#include "utils/escape.hpp"

#include <umf/experimental/ctl.h>

using namespace umf;

namespace {

umf_result_t perform(umf_ctl_query_type_t kind, const char* path, void* argument, size_t size,
                     va_list rest, const char* function = UMF_CALLER_NAME) {
    if (path == nullptr || (kind != CTL_QUERY_RUNNABLE && argument == nullptr)) {
        return fail_null(function);
    }
    if ((argument == nullptr) != (size == 0)) {
        return fail({kInvalidArgument, function},
                    "%s needs a size above 0 with an argument, and 0 without one", function);
    }
    if (kind == CTL_QUERY_WRITE) {
        api::ensure_initialized();
    }
    const unsigned failures = failure_count();
    ctl::Query query(CTL_QUERY_PROGRAMMATIC, path, argument, size, kind, rest);
    const umf_result_t result = api::answer_from_root(query);
    if (result == kOk || failure_count() != failures) {
        return result;
    }
    return fail({result, function}, "%s: %s", escaped<300>(path).c_str(), result_text(result));
}

} // namespace

// Only a variadic function itself may start and end its list.
#define UMF_DEFINE_CALL(name, kind)                                                                \
    umf_result_t name(const char* path, void* arg, size_t size, ...) {                             \
        va_list rest;                                                                              \
        va_start(rest, size);                                                                      \
        const umf_result_t result = perform(kind, path, arg, size, rest);                          \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

UMF_DEFINE_CALL(umfCtlGet, CTL_QUERY_READ)
UMF_DEFINE_CALL(umfCtlSet, CTL_QUERY_WRITE)
UMF_DEFINE_CALL(umfCtlExec, CTL_QUERY_RUNNABLE)
