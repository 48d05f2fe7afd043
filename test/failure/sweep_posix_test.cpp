// The sweep over each kind of host memory.
#include "support/handle.hpp"
#include "support/posix.hpp"
#include "support/storage.hpp"
#include "support/system.hpp"
#include "sweep.hpp"

#include <umf/experimental/ctl.h>
#include <umf/pools/pool_jemalloc.h>

#include <filesystem>
#include <sys/syscall.h>

namespace umf::test {
namespace {

Source named_source() {
    const std::string name = unique_name();
    const std::string path = "/dev/shm/" + name;
    return {.ops = umfOsMemoryProviderOps(),
            .params = make_os_params({.visibility = UMF_MEM_MAP_SHARED, .shm_name = name}),
            .backing = {nullptr, [path](void* /*none*/) { std::filesystem::remove(path); }},
            .shares = true,
            .check_gone = [path] { EXPECT_FALSE(std::filesystem::exists(path)); }};
}

Source make_source(const std::string& kind) {
    if (kind == "Fixed") {
        auto buffer = map_pages(64 * kMiB, Access::kReadWrite);
        umf_fixed_memory_provider_params_handle_t params = nullptr;
        EXPECT_OK(umfFixedMemoryProviderParamsCreate(buffer.get(), 64 * kMiB, &params));
        return {umfFixedMemoryProviderOps(), {params, umfFixedMemoryProviderParamsDestroy}, buffer};
    }
    if (kind == "Private" || kind == "Anonymous") {
        const bool shares = kind == "Anonymous";
        return {umfOsMemoryProviderOps(),
                make_os_params({.visibility = shares ? UMF_MEM_MAP_SHARED : UMF_MEM_MAP_PRIVATE}),
                {},
                shares};
    }
    if (kind == "File") {
        const auto file = std::make_shared<TemporaryFile>();
        return {umfFileMemoryProviderOps(), make_file_params(file->path()), file, true};
    }
    return named_source();
}

const umf_memory_pool_ops_t* pool_ops(const std::string& kind) {
    return std::map<std::string, const umf_memory_pool_ops_t*>{{"Proxy", umfProxyPoolOps()},
                                                               {"Disjoint", umfDisjointPoolOps()},
                                                               {"Scalable", umfScalablePoolOps()},
                                                               {"Jemalloc", umfJemallocPoolOps()}}
        .at(kind);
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

TEST(FailureSweepOfAPool, ThatADefaultReconfigures) {
    if (ran_in_new_process({})) {
        return;
    }
    size_t capacity = 2;
    ASSERT_OK(umfCtlSet("umf.pool.default.disjoint.params.capacity", &capacity, sizeof capacity));
    sweep([] { live_one_life(make_source("Private"), umfDisjointPoolOps()); });
}

TEST(FailureSweepOfAName, ThatADeadProcessLeftBehind) {
    sweep([] {
        const Source source = named_source();
        make_room_for_error_text();
        ASSERT_TRUE(passes_in_forked_child(
            [&] { std::ignore = make_provider(source.ops, source.params.get()).release(); }));
        umf_memory_provider_handle_t provider = nullptr;
        STEP("create",
             [&] { return umfMemoryProviderCreate(source.ops, source.params.get(), &provider); });
        STEP(
            "destroy", [&] { return umfMemoryProviderDestroy(provider); }, Retry::kNo);
    });
}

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
