#include "utils/result.hpp"

#include "utils/log.hpp"
#include "utils/os/system.hpp"
#include "utils/thread_state.hpp"

#include <cstdarg>

#include <umf/ext/error.h>

namespace umf {
namespace {

void record(FailureSite site, bool with_os_text, const char* format, va_list arguments) {
    const os::KeepLastError kept;
    ErrorText text;
    text.append_list(format, arguments);
    if (with_os_text) {
        text.append(": %s", os::error_text(kept.code()).c_str());
    }
    log::write({log::Level::Error, site.function}, "%s", text.c_str());
    if (ThreadState* thread = this_thread()) {
        thread->error_text = text;
        ++thread->failure_count;
    }
}

} // namespace

umf_result_t fail(FailureSite site, const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    record(site, false, format, arguments);
    va_end(arguments);
    return site.code;
}

umf_result_t fail_os(FailureSite site, const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    record(site, true, format, arguments);
    va_end(arguments);
    return site.code;
}

umf_result_t refuse(umf_result_t code, const char* reason) {
    if (ThreadState* thread = this_thread()) {
        thread->error_text.assign(reason);
        ++thread->failure_count;
    }
    return code;
}

umf_result_t fail_null(const char* function) {
    return fail({kInvalidArgument, function}, "%s was given NULL for a required argument",
                function);
}

umf_result_t fail_alignment(size_t alignment, const char* function) {
    return fail({kInvalidAlignment, function}, "alignment %zu is not a power of two", alignment);
}

umf_result_t explain(FailureSite site, unsigned failures_before, const char* who) {
    if (failure_count() != failures_before) {
        return site.code;
    }
    return fail(site, "%s answered %s with: %s", who, site.function, result_text(site.code));
}

unsigned failure_count() {
    return peek_thread().failure_count;
}

const char* last_error_text() {
    return peek_thread().error_text.c_str();
}

void report_cleanup(FailureSite site) {
    if (site.code != kOk) {
        log::write({log::Level::Error, site.function}, "clean-up failed (%s): %s",
                   result_text(site.code), last_error_text());
    }
}

const char* result_text(umf_result_t code) {
    if (code == UMFX_RESULT_NEEDS_OPENER) {
        return "the block needs an opener";
    }
    if (code == UMFX_RESULT_TIMED_OUT || code == UMFX_RESULT_NO_SENDERS) {
        return code == UMFX_RESULT_TIMED_OUT ? "timed out" : "all senders have gone";
    }
    switch (code) {
    case kOk:
        return "success";
    case kOutOfMemory:
        return "out of memory";
    case kProviderSpecific:
        return "provider-specific error";
    case kInvalidArgument:
        return "invalid argument";
    case kInvalidAlignment:
        return "invalid alignment";
    case kNotSupported:
        return "not supported";
    case kUserSpecific:
        return "failure in a client's callback";
    case kMissingDependency:
        return "a required library is unavailable";
    case kOutOfResources:
        return "out of resources";
    case kInvalidPath:
        return "invalid control path";
    case kUnknown:
        return "unknown error";
    }
    return "unrecognised result code";
}

} // namespace umf
