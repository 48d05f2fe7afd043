#pragma once

#include "utils/result.hpp"

namespace umf::os {

// A shared library that is found or loaded by name and never unloaded. Its symbols are not made
// visible to others.
class Library {
public:
    // Gives DEPENDENCY_UNAVAILABLE, with the loader's reason.
    static Result<Library> load(const char* name);

    // For a library that ships in the folder `umf` beside this one. Failing that, as `load`.
    static Result<Library> load_bundled(const char* name);

    // Stores NULL and gives false if the library lacks the symbol.
    template <class Pointer>
    bool find(const char* name, Pointer& pointer) const {
        pointer = reinterpret_cast<Pointer>(symbol(name));
        return pointer != nullptr;
    }

    void* symbol(const char* name) const;

private:
    void* native_ = nullptr;
};

} // namespace umf::os
