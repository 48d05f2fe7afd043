// The ways in which a thread ends on Windows.
#include "support/builtin.hpp"
#include "support/process.hpp"
#include "support/recording_provider.hpp"
#include "windows/system_calls.hpp"

#include <windows.h>

namespace umf::test {
namespace {

void run_on_native_thread(std::function<void()> work) {
    const auto start = [](void* function) {
        (*static_cast<std::function<void()>*>(function))();
        return DWORD{0};
    };
    HANDLE thread = CreateThread(nullptr, 0, start, &work, 0, nullptr);
    EXPECT_EQ(WaitForSingleObject(thread, 60'000), WAIT_OBJECT_0);
    CloseHandle(thread);
}

// The pool keeps no empty slab, so only a thread's cache can keep one from the provider.
class ThreadEnd : public testing::Test {
protected:
    void fill_cache() {
        EXPECT_OK(umfPoolFree(pool_.get(), umfPoolMalloc(pool_.get(), 64)));
        EXPECT_GT(recorder_.live_bytes(), 0U);
    }

    RecordingProvider recorder_;
    Provider provider_ = recorder_.create();
    Pool pool_ = make_disjoint_pool(provider_.get(), {.capacity = 0});
};

TEST_F(ThreadEnd, EmptiesTheCache) {
    run_on_native_thread([&] { fill_cache(); });
    EXPECT_EQ(recorder_.live_bytes(), 0U);
}

TEST_F(ThreadEnd, EmptiesTheCacheOfAThreadOfFibersAndAFibersEndDoesNot) {
    run_on_native_thread([&] {
        void* home = ConvertThreadToFiber(nullptr);
        std::function<void()> work = [&] {
            fill_cache();
            SwitchToFiber(home);
        };
        void* fiber = CreateFiber(
            0, [](void* function) { (*static_cast<std::function<void()>*>(function))(); }, &work);
        SwitchToFiber(fiber);
        DeleteFiber(fiber);
        EXPECT_GT(recorder_.live_bytes(), 0U);
    });
    EXPECT_EQ(recorder_.live_bytes(), 0U);
}

TEST_F(ThreadEnd, ByTerminateThreadLeavesTheCacheToATrim) {
    run_on_native_thread([&] {
        fill_cache();
        TerminateThread(GetCurrentThread(), 0);
    });
    EXPECT_OK(umfPoolTrimMemory(pool_.get(), 0));
    EXPECT_EQ(recorder_.live_bytes(), 0U);
}

// As a DLL's exit handlers do, this runs after ExitProcess has killed the other threads.
void (*after_threads_are_killed)() = nullptr;

void NTAPI on_loader_event(void* /*module*/, DWORD reason, void* /*reserved*/) {
    if (reason == DLL_PROCESS_DETACH && after_threads_are_killed != nullptr) {
        after_threads_are_killed();
    }
}

#ifdef __GNUC__
__attribute__((section(".CRT$XLT"), used)) const PIMAGE_TLS_CALLBACK kCallback = on_loader_event;

void allocate_and_free() {
    static umf_memory_provider_handle_t provider = make_os_provider().release();
    void* ptr = nullptr;
    umfMemoryProviderAlloc(provider, kKiB, 0, &ptr);
    umfMemoryProviderFree(provider, ptr, kKiB);
}

TEST(ProcessEnd, DoesNotHangOnALockOfAKilledThread) {
    if (role() == "exiting") {
        static std::atomic<bool> holds_lock = false;
        {
            const Detour stall(
                "VirtualFree", +[](void*, SIZE_T, DWORD) {
                    holds_lock = true;
                    Sleep(INFINITE);
                    return FALSE;
                });
            std::thread(allocate_and_free).detach();
            ASSERT_TRUE(eventually([] { return holds_lock.load(); }));
        }
        after_threads_are_killed = allocate_and_free;
        ExitProcess(0);
    }
    const auto child = start_current_test("exiting", {.capture_errors = true});
    std::string output;
    while (const auto line = child->channel().read_line(std::chrono::seconds(60))) {
        output += *line;
    }
    EXPECT_NE(child->wait(std::chrono::seconds(10)), Process::kKilled);
    EXPECT_NE(output.find("join threads before exiting"), std::string::npos) << output;
}
#endif

} // namespace
} // namespace umf::test
