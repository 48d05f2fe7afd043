#pragma once

#include "provider/level_zero/loader.hpp"

namespace umf::level_zero {

// Fills and copies on the device, in synchronous command lists of its own. Thread-safe.
class Copier : Pinned {
public:
    Copier(const Loader& ze, const Place& place) : ze_(ze), place_(place) {}

    umf_result_t fill_with_zeros(Range range);
    umf_result_t copy(void* to, const void* from, size_t size);

    // Not in the destructor, which a forked child runs too.
    umf_result_t release() { return destroy(idle_.exchange(nullptr)); }

private:
    template <class Append>
    umf_result_t run(const char* action, Append append);
    umf_result_t destroy(ze_command_list_handle_t list) const;

    const Loader& ze_;
    const Place& place_;
    // A list serves one thread at a time. One that finds none here makes its own.
    std::atomic<ze_command_list_handle_t> idle_{nullptr};
};

} // namespace umf::level_zero
