// Stands between umf.dll and the system, by rewriting the DLL's import table.
#pragma once

#include <cstddef>
#include <list>
#include <string>

namespace umf::test {

/// While it lives, the library's calls of a kernel32 function go to a replacement.
class Detour {
public:
    template <class Function>
    Detour(const char* name, Function* replacement)
        : Detour(name, reinterpret_cast<void*>(replacement)) {}
    Detour(const char* name, void* replacement);
    Detour(const Detour&) = delete;
    Detour& operator=(const Detour&) = delete;
    ~Detour();

private:
    void** slot_;
    void* original_;
};

/// While it lives, one of the library's system calls fails for lack of resources: the one with
/// this number, counting from 0 among those that acquire something, or those that release.
class FailingCall {
public:
    enum class Among { kAcquiring, kReleasing };

    FailingCall(Among among, size_t number);

    /// The function that failed; empty if there were not that many calls.
    static const std::string& victim();

private:
    std::list<Detour> detours_;
};

} // namespace umf::test
