#include "sweep.hpp"

#include "support/fence.hpp"
#include "support/posix.hpp"

#include <umf/experimental/ctl.h>
#include <umf/ipc.h>

#include <sstream>

namespace umf::test {
namespace {

// The pages that a failed release keeps, and their record, are left over by right.
bool is_release(const std::string& call) {
    return call == "munmap";
}

struct Leftovers {
    size_t descriptors = 0;
    injection::Balance balance;
    std::string failed_call;
};

Leftovers run_once(size_t nth, const std::function<void()>& scenario) {
    const auto child = start_forked([&](Channel& parent) {
        injection::fail_call(nth);
        scenario();
        const injection::Balance balance = injection::balance();
        std::ostringstream line;
        line << open_descriptors().size() << ' ' << balance.bookkeeping_bytes << ' '
             << balance.mapped_bytes << ' ' << failed_call();
        parent.write_line(line.str());
    });
    Leftovers left;
    std::istringstream(child->channel().read_line().value_or("")) >> left.descriptors >>
        left.balance.bookkeeping_bytes >> left.balance.mapped_bytes >> left.failed_call;
    EXPECT_EQ(child->wait(), 0) << "call " << nth << ", " << left.failed_call;
    return left;
}

// The owner frees the block while it is open, so the free is deferred.
void share_and_free(umf_memory_pool_handle_t pool, void* block, const MemoryAccess& access) {
    umf_ipc_handle_t handle = nullptr;
    umf_ipc_handler_handle_t handler = nullptr;
    size_t length = 0;
    void* opened = nullptr;
    ASSERT_OK(umfPoolGetIPCHandler(pool, &handler));
    STEP("export", [&] { return umfGetIPCHandle(block, &handle, &length); });
    STEP("open", [&] { return umfOpenIPCHandle(handler, handle, &opened); });
    STEP("put", [&] { return umfPutIPCHandle(handle); });
    STEP("free", [&] { return umfPoolFree(pool, block); });
    EXPECT_TRUE(access.holds(opened, 64, 1));
    STEP("close", [&] { return umfCloseIPCHandle(opened); });
}

} // namespace

std::string failed_call() {
    return injection::failed_call() != nullptr ? injection::failed_call() : "";
}

void make_room_for_error_text() {
    EXPECT_EQ(umfPoolDestroy(nullptr), kArg);
}

bool step(const char* name, const std::function<umf_result_t()>& call, Retry retry) {
    const auto injected_call = [&] {
        const injection::Scope scope;
        return call();
    };
    // Collecting is where the failure of an earlier deferred release shows.
    const bool failed_before = injection::failed_call() && std::string(name) != "collect";
    if (injected_call() == kOk) {
        return true;
    }
    [&] {
        const std::string text = umfxLastErrorText();
        ASSERT_TRUE(!failed_before && injection::failed_call()) << name << " failed: " << text;
        EXPECT_NE(text.find(injection::cause()), std::string::npos)
            << name << " hid the failure of " << failed_call() << ": " << text;
        if (retry == Retry::kYes) {
            ASSERT_OK(injected_call()) << name << " after a failure of " << failed_call();
        }
    }();
    return false;
}

// A clean run shows what a process keeps for good, such as its export table.
void sweep(const std::function<void()>& scenario) {
    const Leftovers clean = run_once(0, scenario);
    size_t nth = 1;
    for (; !testing::Test::HasFailure(); ++nth) {
        const Leftovers left = run_once(nth, scenario);
        if (left.failed_call.empty()) {
            break;
        }
        SCOPED_TRACE("call " + std::to_string(nth) + ", " + left.failed_call);
        EXPECT_LE(left.descriptors, clean.descriptors);
        if (!is_release(left.failed_call)) {
            EXPECT_LE(left.balance.mapped_bytes, clean.balance.mapped_bytes);
            EXPECT_LE(left.balance.bookkeeping_bytes, clean.balance.bookkeeping_bytes);
        }
    }
    EXPECT_GT(nth, 8U);
}

void live_one_life(const Source& source, const umf_memory_pool_ops_t* ops) {
    umf_memory_provider_handle_t provider = nullptr;
    umf_memory_pool_handle_t pool = nullptr;
    STEP("create provider",
         [&] { return umfMemoryProviderCreate(source.ops, source.params.get(), &provider); });
    STEP("create pool", [&] { return umfPoolCreate(ops, provider, nullptr, 0, &pool); });
    std::vector<void*> blocks;
    for (const size_t size : {size_t{100}, 2 * kMiB + 1, size_t{5000}, 300 * kKiB}) {
        void*& block = blocks.emplace_back();
        STEP("allocate", [&] {
            block = umfPoolAlignedMalloc(pool, size, size > kMiB ? 64 * kKiB : 16);
            return block != nullptr ? kOk : kOom;
        });
        source.access.fill(block, 64, 1);
    }
    for (void* block : {blocks[0], blocks[1]}) {
        if (source.shares) {
            ASSERT_NO_FATAL_FAILURE(share_and_free(pool, block, source.access));
        } else {
            STEP("free", [&] { return umfPoolFree(pool, block); });
        }
    }
    const umfx_fence_t fence{.query = [](void* /*none*/) { return UMFX_FENCE_COMPLETE; }};
    STEP("free later", [&] { return umfxPoolFreeWhen(pool, blocks[2], &fence); });
    STEP("collect", [&] { return umfxPoolCollect(pool, nullptr); });
    if (ops != umfProxyPoolOps()) {
        STEP("trim", [&] { return umfPoolTrimMemory(pool, 0); });
    }
    EXPECT_TRUE(source.access.holds(blocks[3], 64, 1));
    const bool struck_earlier = !failed_call().empty();
    STEP(
        "destroy pool", [&] { return umfPoolDestroy(pool); }, Retry::kNo);
    size_t kept = 0;
    EXPECT_OK(umfCtlGet("umf.provider.by_handle.{}.stats.allocated_memory", &kept, sizeof kept,
                        provider));
    EXPECT_TRUE(kept == 0 || is_release(failed_call()))
        << kept << " bytes stayed with the provider";
    if (source.check_idle) {
        source.check_idle(provider, !struck_earlier && !failed_call().empty());
    }
    const auto destroy = [&] { return umfMemoryProviderDestroy(provider); };
    if (step("destroy provider", destroy, Retry::kNo) && source.check_gone) {
        source.check_gone();
    }
}

} // namespace umf::test
