// What the public functions share: the library's count of users, and the calls that every kind of
// params object has.
#pragma once

#include "core/params.hpp"

#include <cstring>
#include <type_traits>

namespace umf::api {

// For every call that creates something: at a count of zero, initialises as loading does.
void ensure_initialized();

// For destroying a handle: refuses at a count of zero.
umf_result_t check_initialized();

// Passes an object that has an owner on to the client.
template <class Owner, class Handle>
umf_result_t hand_out(Result<Owner> object, Handle* out) {
    UMF_TRY(object);
    *out = object->release();
    return kOk;
}

// `fill` sets the new object's first values, and may refuse them.
template <class Object, class Fill>
umf_result_t create_params(Object** out, Fill fill, const char* function = UMF_CALLER_NAME) {
    if (out == nullptr) {
        return fail_null(function);
    }
    ensure_initialized();
    auto params = make<Object>();
    UMF_TRY(params);
    UMF_TRY(fill(params->get()));
    return hand_out(std::move(params), out);
}

template <class Object>
umf_result_t create_params(Object** out, const char* function = UMF_CALLER_NAME) {
    return create_params(
        out, [](Object* /*params*/) { return kOk; }, function);
}

template <class Object>
umf_result_t destroy_params(Object* params) {
    delete params;
    return kOk;
}

template <class Object, class Owner, class Field>
umf_result_t set_param(Object* params, Field Owner::*field, std::type_identity_t<Field> value,
                       const char* function = UMF_CALLER_NAME) {
    if (params == nullptr) {
        return fail_null(function);
    }
    params->*field = value;
    return kOk;
}

template <class Object>
umf_result_t set_name(Object* params, const char* name, const char* function = UMF_CALLER_NAME) {
    if (params == nullptr || name == nullptr) {
        return fail_null(function);
    }
    params->name.assign(name);
    return kOk;
}

template <class Object>
umf_result_t set_path(Object* params, const char* path, const char* function = UMF_CALLER_NAME) {
    if (params == nullptr || path == nullptr) {
        return fail_null(function);
    }
    if (*path == '\0') {
        return fail({kInvalidArgument, function}, "the path is empty");
    }
    params->path.assign(path);
    return kOk;
}

} // namespace umf::api
