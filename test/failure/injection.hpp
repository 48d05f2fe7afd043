// Makes one of the library's system calls or bookkeeping allocations fail. The linker routes them
// through here in this program alone, so the library has no code for it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace umf::test::injection {

/// Fails the nth of the calls that this thread makes inside a Scope from now on; 0 fails none.
void fail_call(size_t nth);

/// The name of the call that was failed, or null.
const char* failed_call();

/// For a wrapper: whether this call is the one to fail. If so, errno is set.
bool fails_now(const char* call);

/// The text that stands for the error that is injected.
const char* cause();

struct Scope {
    Scope();
    Scope(const Scope&) = delete;
    ~Scope();
};

/// What was taken inside scopes and not given back.
struct Balance {
    int64_t bookkeeping_bytes = 0;
    int64_t mapped_bytes = 0;
};

Balance balance();

} // namespace umf::test::injection
