// Fails the first system call or bookkeeping allocation of a scenario, then the second, and so on
// until it runs clean. Each run is a new process, so what is set up once is swept too.
#pragma once

#include "injection.hpp"
#include "support/builtin.hpp"
#include "support/pattern.hpp"

namespace umf::test {

void sweep(const std::function<void()>& scenario);

enum class Retry { kYes, kNo };

/// One call of a scenario. A failure must name the injected cause, and the same call must then
/// work. True if the first attempt did.
bool step(const char* name, const std::function<umf_result_t()>& call, Retry retry = Retry::kYes);

#define STEP(...) ASSERT_NO_FATAL_FAILURE(step(__VA_ARGS__))

/// A thread's error text lies in bookkeeping memory that its first failure takes for good. A
/// scenario whose clean run takes none such, or that starts with none at all, calls this first.
void make_room_for_error_text();

/// Empty until the failure has struck.
std::string failed_call();

struct Source {
    const umf_memory_provider_ops_t* ops = nullptr;
    std::shared_ptr<void> params;
    std::shared_ptr<void> backing;
    bool shares = false;
    MemoryAccess access = MemoryAccess::host();
    /// Looks at the provider once its pool has gone, and is told if the failure struck then.
    std::function<void(umf_memory_provider_handle_t, bool struck_in_destroy)> check_idle = {};
    /// Runs if the provider's destruction reported no failure.
    std::function<void()> check_gone = {};
};

/// Creates, allocates, shares, frees in each way, trims and destroys.
void live_one_life(const Source& source, const umf_memory_pool_ops_t* ops);

} // namespace umf::test
