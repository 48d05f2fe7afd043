// What every call into the library needs from Python: errors, waits without the GIL, and fork.
#pragma once

#include <umf/ext/error.h>

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>

struct CUstream_st;

namespace umfx::python {

namespace nb = nanobind;

// The device of memory that is not on a GPU.
constexpr int kHost = -1;

// In seconds; none means for ever.
using Timeout = std::optional<double>;

[[noreturn]] void raise(PyObject* type, const std::string& text);

// Raises the built-in exception that suits the result, with the library's text.
void check(umf_result_t result);

// For a failure that has no caller: Python prints it, as it does one in __del__.
void report_cleanup(umf_result_t result) noexcept;

// Refuses text that C would cut short.
const char* c_string(const std::string& text);

inline CUstream_st* as_stream(uintptr_t handle) {
    return reinterpret_cast<CUstream_st*>(handle); // NOLINT(performance-no-int-to-ptr)
}

// Tells whether an object was made before a fork, in the parent.
class ProcessStamp {
public:
    bool inherited() const { return forks_ != forks; }
    static void watch_forks();

private:
    static inline uint64_t forks = 0;
    uint64_t forks_ = forks;
};

void take_gil(PyThreadState* state);

// `call` must not throw.
template <class Call>
auto without_gil(Call call) {
    PyThreadState* state = PyEval_SaveThread();
    const auto result = call();
    take_gil(state);
    return result;
}

// Repeats a call that takes milliseconds, until it no longer times out or the time is up. Signal
// handlers and `between` run between the tries, with the GIL. The first try does not wait, and
// keeps the GIL, which another thread would not give back for milliseconds.
template <class Call, class Between = void (*)()>
umf_result_t wait_for(
    Timeout timeout, Call call, Between between = [] {}) {
    using Clock = std::chrono::steady_clock;
    constexpr double kSliceMs = 50;
    if (timeout && !(*timeout >= 0)) {
        raise(PyExc_ValueError, "a timeout is a number of seconds that is not negative, or None");
    }
    umf_result_t result = call(0);
    if (result != UMFX_RESULT_TIMED_OUT) {
        return result;
    }
    for (const auto start = Clock::now(); result == UMFX_RESULT_TIMED_OUT;) {
        const std::chrono::duration<double, std::milli> spent = Clock::now() - start;
        const double left_ms = timeout ? *timeout * 1000 - spent.count() : kSliceMs;
        if (left_ms <= 0) {
            break;
        }
        if (PyErr_CheckSignals() != 0) {
            throw nb::python_error();
        }
        between();
        const auto slice = static_cast<int64_t>(std::ceil(std::min(left_ms, kSliceMs)));
        result = without_gil([&] { return call(slice); });
    }
    return result;
}

void bind_blocks(nb::module_& module);
void bind_heaps(nb::module_& module);
void bind_arrays(nb::module_& module);
void bind_sharing(nb::module_& module);
void bind_channels(nb::module_& module);

} // namespace umfx::python
