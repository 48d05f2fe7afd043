// umf.dll as a runtime sees it that loads it late and unloads it again.
#include "windows/image.hpp"

#include <gtest/gtest.h>
#include <umf/pools/pool_scalable.h>
#include <umf/providers/provider_os_memory.h>

#include <fstream>
#include <future>

namespace umf::test {
namespace {

constexpr const char* kDll = "umf.dll";

#define UMF(function)                                                                              \
    reinterpret_cast<decltype(&function)>(                                                         \
        reinterpret_cast<void*>(GetProcAddress(GetModuleHandleA(kDll), #function)))

umf_memory_pool_handle_t create_pool() {
    umf_os_memory_provider_params_handle_t params = nullptr;
    umf_memory_provider_handle_t provider = nullptr;
    umf_memory_pool_handle_t pool = nullptr;
    UMF(umfOsMemoryProviderParamsCreate)(&params);
    UMF(umfMemoryProviderCreate)(UMF(umfOsMemoryProviderOps)(), params, &provider);
    UMF(umfOsMemoryProviderParamsDestroy)(params);
    const umf_memory_pool_ops_t* ops = UMF(umfScalablePoolOps)();
    UMF(umfPoolCreate)(ops, provider, nullptr, UMF_POOL_CREATE_FLAG_OWN_PROVIDER, &pool);
    return pool;
}

// The thread is older than the library's presence in the process, and ends after its unloading.
TEST(Dll, UnloadingChangesNothing) {
    ASSERT_EQ(GetModuleHandleA(kDll), nullptr) << "this test must come first";
    std::promise<umf_memory_pool_handle_t> pool_made;
    std::promise<void*> block_made;
    std::promise<void> unloaded;
    std::thread thread([&] {
        umf_memory_pool_handle_t pool = pool_made.get_future().get();
        block_made.set_value(UMF(umfPoolMalloc)(pool, 64));
        unloaded.get_future().wait();
    });
    HMODULE library = LoadLibraryA(kDll);
    umf_memory_pool_handle_t pool = create_pool();
    pool_made.set_value(pool);
    void* block = block_made.get_future().get();
    for (int count = 0; count < 3; ++count) {
        EXPECT_TRUE(FreeLibrary(library));
    }
    unloaded.set_value();
    thread.join();

    ASSERT_EQ(GetModuleHandleA(kDll), library);
    ASSERT_NE(block, nullptr);
    EXPECT_EQ(UMF(umfFree)(block), UMF_RESULT_SUCCESS);
    EXPECT_EQ(UMF(umfPoolDestroy)(pool), UMF_RESULT_SUCCESS);
}

TEST(Dll, ExportsExactlyTheListedFunctions) {
    std::set<std::string> listed;
    std::ifstream list(UMF_SYMBOL_LIST);
    for (std::string word; list >> word;) {
        if (word.starts_with("umf")) {
            listed.insert(word);
        }
    }
    EXPECT_EQ(Image(LoadLibraryA(kDll)).exports(), listed);
}

#ifdef __MINGW32__
TEST(Dll, NeedsOnlyWhatWindowsHas) {
    for (const auto& [dll, functions] : Image(LoadLibraryA(kDll)).imports()) {
        EXPECT_TRUE(dll == "KERNEL32.dll" || dll == "msvcrt.dll") << dll;
    }
}
#endif

} // namespace
} // namespace umf::test
