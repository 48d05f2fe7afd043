#pragma once

#include <type_traits>
#include <utility>

namespace umf {

template <class Signature>
class FunctionRef;

// A callback parameter. It does not own the callable, so it must not outlive the call.
template <class Return, class... Arguments>
class FunctionRef<Return(Arguments...)> {
public:
    template <class Callable>
    requires std::is_invocable_r_v<Return, const Callable&, Arguments...>
    FunctionRef(const Callable& callable)
        : callable_(&callable), call_([](const void* target, Arguments... arguments) -> Return {
              return (*static_cast<const Callable*>(target))(std::forward<Arguments>(arguments)...);
          }) {}

    Return operator()(Arguments... arguments) const {
        return call_(callable_, std::forward<Arguments>(arguments)...);
    }

private:
    const void* callable_;
    Return (*call_)(const void*, Arguments...);
};

} // namespace umf
