// Short forms of the control calls, and a client's provider that shows what reaches it.
#pragma once

#include "support/builtin.hpp"
#include "support/process.hpp"

#include <umf.h>
#include <umf/experimental/ctl.h>

#include <array>
#include <string>
#include <vector>

namespace umf::test {

template <class T = size_t, class... Arguments>
T get(const std::string& path, Arguments... arguments) {
    T value{};
    EXPECT_OK(umfCtlGet(path.c_str(), &value, sizeof value, arguments...)) << path;
    return value;
}

template <class T = size_t, class... Arguments>
umf_result_t try_get(const std::string& path, Arguments... arguments) {
    T value{};
    return umfCtlGet(path.c_str(), &value, sizeof value, arguments...);
}

template <class T, class... Arguments>
umf_result_t set(const std::string& path, T value, Arguments... arguments) {
    return umfCtlSet(path.c_str(), &value, sizeof value, arguments...);
}

template <class... Arguments>
umf_result_t set_text(const std::string& path, std::string text, Arguments... arguments) {
    return umfCtlSet(path.c_str(), text.data(), text.size() + 1, arguments...);
}

template <class... Arguments>
std::string get_text(const std::string& path, Arguments... arguments) {
    return get<std::array<char, 300>>(path, arguments...).data();
}

template <class T = size_t, class... Arguments>
T get(const Pool& pool, const std::string& leaf, Arguments... arguments) {
    return get<T>("umf.pool.by_handle.{}." + leaf, pool.get(), arguments...);
}

template <class T = size_t>
T get(const Provider& provider, const std::string& leaf) {
    return get<T>("umf.provider.by_handle.{}." + leaf, provider.get());
}

inline Pool make_named_pool(const Provider& provider, const std::string& name) {
    umf_disjoint_pool_params_handle_t params = nullptr;
    EXPECT_OK(umfDisjointPoolParamsCreate(&params));
    const Owned<umf_disjoint_pool_params_t, umfDisjointPoolParamsDestroy> owner(params);
    EXPECT_OK(umfDisjointPoolParamsSetName(params, name.c_str()));
    return make_pool(umfDisjointPoolOps(), provider.get(), params);
}

/// Forgets all global state, and reads the environment anew.
inline void restart_library() {
    EXPECT_OK(umfTearDown());
    EXPECT_OK(umfInit());
}

/// For tests that change global state.
class FreshLibrary : public testing::Test {
protected:
    void TearDown() override { restart_library(); }
};

} // namespace umf::test
