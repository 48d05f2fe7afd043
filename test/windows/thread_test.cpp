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

// A slab has two blocks. While a thread's cache has either, two more need a second slab.
class ThreadEnd : public testing::Test {
protected:
    static constexpr size_t kSlab = 4 * kKiB;

    void* allocate() { return umfPoolMalloc(pool_.get(), kSlab / 2); }
    void fill_cache() { EXPECT_OK(umfFree(allocate())); }

    bool first_slab_is_free() {
        const std::array blocks = {allocate(), allocate()};
        const bool is_free = recorder_.live_bytes() == kSlab;
        for (void* block : blocks) {
            EXPECT_OK(umfFree(block));
        }
        return is_free;
    }

    RecordingProvider recorder_;
    Provider provider_ = recorder_.create();
    Pool pool_ = make_disjoint_pool(provider_.get(), {.slab_min_size = kSlab});
};

TEST_F(ThreadEnd, EmptiesTheCache) {
    run_on_native_thread([&] { fill_cache(); });
    EXPECT_TRUE(first_slab_is_free());
}

TEST_F(ThreadEnd, EmptiesTheCacheOfAThreadOfFibers) {
    run_on_native_thread([&] {
        ConvertThreadToFiber(nullptr);
        fill_cache();
    });
    EXPECT_TRUE(first_slab_is_free());
}

TEST_F(ThreadEnd, IsNotTheEndOfAFiber) {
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
        run_on_native_thread([&] { EXPECT_FALSE(first_slab_is_free()); });
    });
}

TEST_F(ThreadEnd, ByTerminateThreadLeavesTheCacheToATrim) {
    run_on_native_thread([&] {
        fill_cache();
        TerminateThread(GetCurrentThread(), 0);
    });
    EXPECT_OK(umfPoolTrimMemory(pool_.get(), 0));
    EXPECT_EQ(recorder_.live_bytes(), 0U);
}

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
        // Like a DLL's exit handler, this runs after ExitProcess has killed the other threads.
        FlsSetValue(FlsAlloc([](void*) { allocate_and_free(); }), &holds_lock);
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

} // namespace
} // namespace umf::test
