// Failures: the code travels by return value, the explanation in a per-thread text.
#pragma once

#include "utils/compiler.hpp"

#include <umf/base.h>

#include <utility>

namespace umf {

inline constexpr umf_result_t kOk = UMF_RESULT_SUCCESS;
inline constexpr umf_result_t kOutOfMemory = UMF_RESULT_ERROR_OUT_OF_HOST_MEMORY;
inline constexpr umf_result_t kProviderSpecific = UMF_RESULT_ERROR_MEMORY_PROVIDER_SPECIFIC;
inline constexpr umf_result_t kInvalidArgument = UMF_RESULT_ERROR_INVALID_ARGUMENT;
inline constexpr umf_result_t kInvalidAlignment = UMF_RESULT_ERROR_INVALID_ALIGNMENT;
inline constexpr umf_result_t kNotSupported = UMF_RESULT_ERROR_NOT_SUPPORTED;
inline constexpr umf_result_t kUserSpecific = UMF_RESULT_ERROR_USER_SPECIFIC;
inline constexpr umf_result_t kMissingDependency = UMF_RESULT_ERROR_DEPENDENCY_UNAVAILABLE;
inline constexpr umf_result_t kOutOfResources = UMF_RESULT_ERROR_OUT_OF_RESOURCES;
inline constexpr umf_result_t kInvalidPath = UMF_RESULT_ERROR_INVALID_CTL_PATH;
inline constexpr umf_result_t kUnknown = UMF_RESULT_ERROR_UNKNOWN;

// A value, or the code of the failure that prevented it.
template <class T>
class [[nodiscard]] Result {
public:
    Result(T value) : value_(std::move(value)) {}
    Result(umf_result_t error) : code_(error) {}

    explicit operator bool() const { return code_ == kOk; }
    umf_result_t code() const { return code_; }
    T& operator*() { return value_; }
    T* operator->() { return &value_; }
    T value_or(T fallback) const { return code_ == kOk ? value_ : fallback; }

    // For C-style outputs, which a failure leaves unwritten.
    template <class Out>
    umf_result_t store(Out* out) {
        if (code_ == kOk) {
            *out = std::move(value_);
        }
        return code_;
    }

private:
    T value_{};
    umf_result_t code_ = kOk;
};

inline umf_result_t code_of(umf_result_t code) {
    return code;
}

template <class T>
umf_result_t code_of(const Result<T>& result) {
    return result.code();
}

// Returns the code of a failed umf_result_t or Result from the enclosing function.
#define UMF_TRY(expression)                                                                        \
    do {                                                                                           \
        if (const umf_result_t tried = ::umf::code_of(expression); tried != ::umf::kOk) {          \
            return tried;                                                                          \
        }                                                                                          \
    } while (false)

// For clean-ups, where every step runs and the first failure is the one to report.
inline void keep_first_failure(umf_result_t& first, umf_result_t next) {
    if (first == kOk) {
        first = next;
    }
}

struct FailureSite {
    FailureSite(umf_result_t result, const char* caller = UMF_CALLER_NAME)
        : code(result), function(caller) {}
    umf_result_t code;
    const char* function;
};

// Makes the message the thread's last-error text, logs it, and returns the code. The arguments
// may include last_error_text(). The system's own error code is left as it was.
UMF_COLD UMF_PRINTF(2) umf_result_t fail(FailureSite site, const char* format, ...);

// As fail, followed by the system's text for its latest error.
UMF_COLD UMF_PRINTF(2) umf_result_t fail_os(FailureSite site, const char* format, ...);

// As fail, for a refusal that is an everyday answer: it is quick, and not logged.
umf_result_t refuse(umf_result_t code, const char* reason);

// Refuses a call whose required argument is NULL.
UMF_COLD umf_result_t fail_null(const char* function = UMF_CALLER_NAME);

// Refuses an alignment that is no power of two.
UMF_COLD umf_result_t fail_alignment(size_t alignment, const char* function = UMF_CALLER_NAME);

// Passes on the result of a call into a client's code, which may not have said why it failed.
// `failures_before` is failure_count() from before that call.
UMF_COLD umf_result_t explain(FailureSite site, unsigned failures_before, const char* who);

unsigned failure_count();

// Makes such a call.
template <class Call>
umf_result_t explained(const char* who, Call call, const char* function = UMF_CALLER_NAME) {
    const unsigned failures = failure_count();
    const umf_result_t result = call();
    return result == kOk ? kOk : explain({result, function}, failures, who);
}

const char* last_error_text();
const char* result_text(umf_result_t code);

// Logs a failure that has no caller to go to, such as one in a destructor.
void report_cleanup(FailureSite site);

} // namespace umf
