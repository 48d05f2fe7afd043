#pragma once

#include "utils/result.hpp"

namespace umf {

// `call` is a method as the member of an ops table whose state is the method's object.
template <auto kMethod, class = decltype(kMethod)>
struct OpsMember;

template <auto kMethod, class Object, class Return, class... Parameters>
struct OpsMember<kMethod, Return (Object::*)(Parameters...)> {
    static Return call(void* state, Parameters... arguments) {
        return (static_cast<Object*>(state)->*kMethod)(arguments...);
    }
};

// The value of a Result becomes a last, output parameter.
template <auto kMethod, class Object, class Value, class... Parameters>
struct OpsMember<kMethod, Result<Value> (Object::*)(Parameters...)> {
    static umf_result_t call(void* state, Parameters... arguments, Value* out) {
        return (static_cast<Object*>(state)->*kMethod)(arguments...).store(out);
    }
};

} // namespace umf
