// A process for `umf top` to watch. It has two pools, and a child that holds two blocks of the
// first. It prints the child's id and a held block's address, and runs until its input ends.
#include <umf/ext/channel.h>
#include <umf/ext/ipc.h>
#include <umf/ext/name.h>
#include <umf/ext/tiers.h>
#include <umf/pools/pool_disjoint.h>
#include <umf/pools/pool_scalable.h>
#include <umf/providers/provider_os_memory.h>

#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <string_view>
#include <sys/wait.h>
#include <unistd.h>

namespace {

constexpr size_t kMiB = size_t{1} << 20;

void require(bool condition) {
    if (!condition) {
        std::abort();
    }
}

void check(umf_result_t result) {
    require(result == UMF_RESULT_SUCCESS);
}

umf_memory_provider_handle_t make_provider(const char* name, umf_memory_visibility_t visibility) {
    umf_os_memory_provider_params_handle_t params = nullptr;
    umf_memory_provider_handle_t provider = nullptr;
    check(umfOsMemoryProviderParamsCreate(&params));
    check(umfOsMemoryProviderParamsSetName(params, name));
    check(umfOsMemoryProviderParamsSetVisibility(params, visibility));
    check(umfMemoryProviderCreate(umfOsMemoryProviderOps(), params, &provider));
    return provider;
}

umf_memory_pool_handle_t make_named_pool(const char* name) {
    umf_disjoint_pool_params_handle_t params = nullptr;
    umf_memory_pool_handle_t pool = nullptr;
    check(umfDisjointPoolParamsCreate(&params));
    check(umfDisjointPoolParamsSetName(params, name));
    check(umfPoolCreate(umfDisjointPoolOps(), make_provider("shared", UMF_MEM_MAP_SHARED), params,
                        0, &pool));
    return pool;
}

void wait_for_end_of_input() {
    while (std::getchar() != EOF) {
    }
}

struct Handle {
    explicit Handle(void* block) { check(umfGetIPCHandle(block, &bytes, &size)); }
    umf_ipc_handle_t bytes = nullptr;
    size_t size = 0;
};

pid_t start_holder(std::initializer_list<Handle> handles) {
    int ready[2] = {};
    char sign = 0;
    require(pipe(ready) == 0);
    const pid_t child = fork();
    if (child == 0) {
        for (const Handle& handle : handles) {
            void* opened = nullptr;
            check(umfxIPCOpen(handle.bytes, handle.size, 0, &opened, nullptr));
        }
        require(write(ready[1], &sign, 1) == 1);
        wait_for_end_of_input();
        _exit(0);
    }
    close(ready[1]);
    require(child > 0 && read(ready[0], &sign, 1) == 1);
    return child;
}

} // namespace

int main(int argc, char** argv) {
    umf_memory_pool_handle_t shared = make_named_pool(argc > 1 ? argv[1] : "tensors");
    umf_memory_pool_handle_t scratch = nullptr;
    check(umfPoolCreate(umfScalablePoolOps(), make_provider("OS", UMF_MEM_MAP_PRIVATE), nullptr, 0,
                        &scratch));
    void* spare = umfPoolMalloc(scratch, 10 * kMiB);
    require(umfPoolMalloc(scratch, 6 * kMiB) != nullptr);
    check(umfFree(spare));

    if (argc > 1 && std::string_view(argv[1]) == "tier") {
        const umf_memory_pool_handle_t tiers[] = {shared, scratch};
        umf_memory_pool_handle_t tiered = nullptr;
        check(umfxTieredPoolCreate(tiers, 2, nullptr, &tiered));
    }

    void* kept = umfPoolMalloc(shared, 8 * kMiB);
    void* freed = umfPoolMalloc(shared, 4 * kMiB);
    const pid_t child = start_holder({Handle(kept), Handle(freed)});
    if (argc > 1 && std::string_view(argv[1]) == "names") {
        umfx_named_block_t* named = nullptr;
        umfx_channel_handle_t sender = nullptr;
        umfx_channel_handle_t receiver = nullptr;
        check(umfxNamePublish("weights", kept, 8 * kMiB, nullptr, 0, &named));
        check(umfxChannelOpenReceiver("frames\n", nullptr, &receiver));
        check(umfxChannelOpenSender("frames\n", nullptr, &sender));
        check(umfxChannelSend(sender, nullptr, 0, nullptr, 0, 0, 0));
    }
    check(umfFree(freed));
    std::printf("%d %p\n", child, kept);
    std::fflush(stdout);
    wait_for_end_of_input();
    return waitpid(child, nullptr, 0) == child ? 0 : 1;
}
