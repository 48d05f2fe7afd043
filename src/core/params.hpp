#pragma once

#include "utils/metadata.hpp"
#include "utils/text.hpp"

namespace umf {

// The base of each built-in's parameters. `Self` names its default in `kDefaultName`.
template <class Self>
struct Params : metadata::Object {
    // Checks the untyped pointer that creation is given. NULL and other kinds are refused.
    static Result<const Self*> from(const void* untyped) {
        const void* kind = nullptr;
        if (untyped != nullptr) {
            std::memcpy(&kind, untyped, sizeof kind);
        }
        if (kind != &kind_tag) {
            return fail(kInvalidArgument, "creating \"%s\" needs its own kind of params object",
                        Self::kDefaultName);
        }
        return static_cast<const Self*>(untyped);
    }

    const void* kind = &kind_tag;
    Name name{Self::kDefaultName};

private:
    static inline char kind_tag = 0;
};

// For a built-in that ignores what it is given.
template <class Self>
struct NoParams : Params<Self> {
    static Result<const Self*> from(const void* /*untyped*/) {
        static constinit const Self defaults;
        return &defaults;
    }
};

// A C caller may pass any number for an enum, and C++ may not load one that is out of its range.
template <class Enum>
unsigned number_of(const Enum& value) {
    unsigned number = 0;
    static_assert(sizeof value == sizeof number);
    std::memcpy(&number, &value, sizeof number);
    return number;
}

// The get_name of a built-in's ops table. With no state it gives the default name.
template <class State, Name State::*kName, class Parameters>
umf_result_t get_builtin_name(void* state, const char** out) {
    if (out == nullptr) {
        return fail_null();
    }
    *out =
        state != nullptr ? (static_cast<State*>(state)->*kName).c_str() : Parameters::kDefaultName;
    return kOk;
}

} // namespace umf
