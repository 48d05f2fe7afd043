#include "runtime.hpp"

#include <pthread.h>
#include <unistd.h>

namespace umfx::python {
namespace {

PyObject* exception_for(umf_result_t result) {
    if (result == UMFX_RESULT_TIMED_OUT) {
        return PyExc_TimeoutError;
    }
    if (result == UMFX_RESULT_NO_SENDERS) {
        return PyExc_EOFError;
    }
    switch (result) {
    case UMF_RESULT_ERROR_OUT_OF_HOST_MEMORY:
        return PyExc_MemoryError;
    case UMF_RESULT_ERROR_INVALID_ARGUMENT:
    case UMF_RESULT_ERROR_INVALID_ALIGNMENT:
        return PyExc_ValueError;
    case UMF_RESULT_ERROR_NOT_SUPPORTED:
    case UMF_RESULT_ERROR_DEPENDENCY_UNAVAILABLE:
        return PyExc_RuntimeError;
    default:
        return PyExc_OSError;
    }
}

// The library's texts may quote a name or a path, cut off anywhere.
void set_error(PyObject* type, std::string_view text) {
    const auto size = static_cast<Py_ssize_t>(text.size());
    if (const nb::object value = nb::steal(PyUnicode_DecodeUTF8(text.data(), size, "replace"))) {
        PyErr_SetObject(type, value.ptr());
    }
}

} // namespace

void raise(PyObject* type, const std::string& text) {
    set_error(type, text);
    throw nb::python_error();
}

void check(umf_result_t result) {
    if (result != UMF_RESULT_SUCCESS) {
        raise(exception_for(result), umfxLastErrorText());
    }
}

void report_cleanup(umf_result_t result) noexcept {
    if (result != UMF_RESULT_SUCCESS) {
        const nb::error_scope pending;
        set_error(exception_for(result), umfxLastErrorText());
        PyErr_WriteUnraisable(nullptr);
    }
}

const char* c_string(const std::string& text) {
    if (text.find('\0') != std::string::npos) {
        raise(PyExc_ValueError, "embedded null character");
    }
    return text.c_str();
}

void ProcessStamp::watch_forks() {
    if (pthread_atfork(nullptr, nullptr, [] { ++forks; }) != 0) {
        throw std::bad_alloc();
    }
}

// An interpreter that is shutting down ends a daemon thread here by unwinding its stack, which
// would run our destructors without the GIL and then abort. The thread sleeps instead.
void take_gil(PyThreadState* state) {
    struct SleepIfUnwound {
        ~SleepIfUnwound() {
            if (unwound) {
                for (;;) {
                    pause();
                }
            }
        }
        bool unwound = true;
    } guard;
    PyEval_RestoreThread(state);
    guard.unwound = false;
}

} // namespace umfx::python

NB_MODULE(_native, module) { // NOLINT(performance-unnecessary-value-param)
    using namespace umfx::python;
    // Arrays in global variables outlive the module, which is no leak.
    nb::set_leak_warnings(false);
    ProcessStamp::watch_forks();
    module.attr("VERSION") = UMFX_VERSION;
    module.attr("HOST") = kHost;
    bind_blocks(module);
    bind_heaps(module);
    bind_arrays(module);
    bind_sharing(module);
    bind_channels(module);
}
