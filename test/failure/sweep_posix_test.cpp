// Fails the first system call or bookkeeping allocation of a scenario, then the second, and so on
// until it runs clean. Each run is a new process, so what is set up once is swept too.
#include "injection.hpp"
#include "support/builtin.hpp"
#include "support/fence.hpp"
#include "support/handle.hpp"
#include "support/pattern.hpp"
#include "support/posix.hpp"
#include "support/system.hpp"

#include <umf/experimental/ctl.h>
#include <umf/pools/pool_jemalloc.h>
#include <umf/providers/provider_file_memory.h>

#include <filesystem>
#include <sstream>
#include <sys/syscall.h>

namespace umf::test {
namespace {

// The pages that a failed release keeps, and their record, are left over by right.
bool is_release(const std::string& call) {
    return call == "munmap";
}

std::string failed_call() {
    return injection::failed_call() != nullptr ? injection::failed_call() : "";
}

enum class Retry { kYes, kNo };

// A failure must name the injected cause, and the same call must then work.
void step(const char* name, const std::function<umf_result_t()>& call, Retry retry = Retry::kYes) {
    const auto injected_call = [&] {
        const injection::Scope scope;
        return call();
    };
    // Collecting is where the failure of an earlier deferred release shows.
    const bool failed_before = injection::failed_call() && std::string(name) != "collect";
    if (injected_call() == kOk) {
        return;
    }
    const std::string text = umfxLastErrorText();
    ASSERT_TRUE(!failed_before && injection::failed_call()) << name << " failed: " << text;
    EXPECT_NE(text.find(injection::cause()), std::string::npos)
        << name << " hid the failure of " << injection::failed_call() << ": " << text;
    if (retry == Retry::kYes) {
        ASSERT_OK(injected_call()) << name << " after a failure of " << injection::failed_call();
    }
}

#define STEP(...) ASSERT_NO_FATAL_FAILURE(step(__VA_ARGS__))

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

struct Source {
    const umf_memory_provider_ops_t* ops = nullptr;
    std::shared_ptr<void> params;
    std::shared_ptr<void> backing;
    bool shares = false;
};

std::shared_ptr<void> removed_later(const std::string& path) {
    return {nullptr, [path](void* /*none*/) { std::filesystem::remove(path); }};
}

Source make_source(const std::string& kind) {
    const std::string name = unique_name();
    if (kind == "Fixed") {
        auto buffer = map_pages(64 * kMiB, Access::kReadWrite);
        umf_fixed_memory_provider_params_handle_t params = nullptr;
        EXPECT_OK(umfFixedMemoryProviderParamsCreate(buffer.get(), 64 * kMiB, &params));
        return {umfFixedMemoryProviderOps(), {params, umfFixedMemoryProviderParamsDestroy}, buffer};
    }
    if (kind == "File") {
        const std::string path = testing::TempDir() + name;
        umf_file_memory_provider_params_handle_t params = nullptr;
        EXPECT_OK(umfFileMemoryProviderParamsCreate(path.c_str(), &params));
        EXPECT_OK(umfFileMemoryProviderParamsSetVisibility(params, UMF_MEM_MAP_SHARED));
        return {umfFileMemoryProviderOps(),
                {params, umfFileMemoryProviderParamsDestroy},
                removed_later(path),
                true};
    }
    const bool shares = kind != "Private";
    return {umfOsMemoryProviderOps(),
            make_os_params({.visibility = shares ? UMF_MEM_MAP_SHARED : UMF_MEM_MAP_PRIVATE,
                            .shm_name = kind == "Named" ? name : ""}),
            removed_later("/dev/shm/" + name), shares};
}

const umf_memory_pool_ops_t* pool_ops(const std::string& kind) {
    return std::map<std::string, const umf_memory_pool_ops_t*>{{"Proxy", umfProxyPoolOps()},
                                                               {"Disjoint", umfDisjointPoolOps()},
                                                               {"Scalable", umfScalablePoolOps()},
                                                               {"Jemalloc", umfJemallocPoolOps()}}
        .at(kind);
}

// The owner frees the block while it is open, so the free is deferred.
void share_and_free(umf_memory_pool_handle_t pool, void* block) {
    umf_ipc_handle_t handle = nullptr;
    umf_ipc_handler_handle_t handler = nullptr;
    size_t length = 0;
    void* opened = nullptr;
    ASSERT_OK(umfPoolGetIPCHandler(pool, &handler));
    STEP("export", [&] { return umfGetIPCHandle(block, &handle, &length); });
    STEP("open", [&] { return umfOpenIPCHandle(handler, handle, &opened); });
    STEP("put", [&] { return umfPutIPCHandle(handle); });
    STEP("free", [&] { return umfPoolFree(pool, block); });
    EXPECT_TRUE(has_pattern(opened, 64, 1));
    STEP("close", [&] { return umfCloseIPCHandle(opened); });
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
        fill_pattern(block, 64, 1);
    }
    for (void* block : {blocks[0], blocks[1]}) {
        if (source.shares) {
            ASSERT_NO_FATAL_FAILURE(share_and_free(pool, block));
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
    EXPECT_TRUE(has_pattern(blocks[3], 64, 1));
    STEP(
        "destroy pool", [&] { return umfPoolDestroy(pool); }, Retry::kNo);
    size_t kept = 0;
    EXPECT_OK(umfCtlGet("umf.provider.by_handle.{}.stats.allocated_memory", &kept, sizeof kept,
                        provider));
    EXPECT_TRUE(kept == 0 || is_release(failed_call()))
        << kept << " bytes stayed with the provider";
    STEP(
        "destroy provider", [&] { return umfMemoryProviderDestroy(provider); }, Retry::kNo);
}

using FailureSweep = testing::TestWithParam<std::tuple<std::string, std::string>>;

TEST_P(FailureSweep, OfAWholeLife) {
    const umf_memory_pool_ops_t* ops = pool_ops(std::get<0>(GetParam()));
    if (ops == nullptr) {
        GTEST_SKIP() << "this build has no such pool";
    }
    sweep([&] { live_one_life(make_source(std::get<1>(GetParam())), ops); });
}

INSTANTIATE_TEST_SUITE_P(
    Host, FailureSweep,
    testing::Combine(testing::Values("Proxy", "Disjoint", "Scalable", "Jemalloc"),
                     testing::Values("Private", "Anonymous", "Named", "Fixed", "File")),
    [](const auto& test) { return std::get<0>(test.param) + "_" + std::get<1>(test.param); });

void sweep_a_consumer(const std::vector<long>& refused_calls) {
    const Provider provider = make_shared_os_provider();
    const Pool pool = make_disjoint_pool(provider.get());
    void* block = umfPoolMalloc(pool.get(), 64);
    fill_pattern(block, 64, 1);
    const HandleBytes handle = export_handle(block);
    sweep([&] {
        ASSERT_TRUE(refused_calls.empty() || refuse_system_calls(refused_calls, EPERM));
        void* opened = nullptr;
        STEP("open",
             [&] { return umfxIPCOpen(handle.data(), handle.size(), 0, &opened, nullptr); });
        EXPECT_TRUE(has_pattern(opened, 64, 1));
        STEP("close", [&] { return umfCloseIPCHandle(opened); });
        STEP("trim", umfxIPCTrim);
    });
    EXPECT_OK(umfPoolFree(pool.get(), block));
    EXPECT_EQ(pending_blocks(pool), 0U);
}

TEST(FailureSweepOfAConsumer, ThatCopiesDescriptors) {
    sweep_a_consumer({});
}

TEST(FailureSweepOfAConsumer, ThatAsksTheSocket) {
    sweep_a_consumer({SYS_pidfd_getfd});
}

} // namespace
} // namespace umf::test
