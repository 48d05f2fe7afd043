// Handles of Windows under IPC: how many stay open, and what happens when their values, or process
// ids, are given out again.
#include "support/builtin.hpp"
#include "support/pairing.hpp"
#include "support/party.hpp"

#include <windows.h>

namespace umf::test {
namespace {

constexpr size_t kSize = 4 * kKiB;
constexpr size_t kCycles = 10'000;
constexpr Resources kNoNewHandle{0, 1, 8 * kMiB};

Pairing shared_pairing() {
    return {proxy_pool_kind(), anonymous_shared_os_kind()};
}

class Sharing : public testing::Test {
protected:
    void SetUp() override { serve_if_peer(shared_pairing()); }

    static void expect_flat_over_cycles(const std::function<void(size_t)>& cycle) {
        cycle(0);
        const Resources before = resources_in_use();
        for (size_t number = 1; number <= kCycles && !HasFailure(); ++number) {
            cycle(number);
        }
        EXPECT_TRUE(stayed_flat(before, resources_in_use(), kNoNewHandle));
    }

    LocalParty self_{shared_pairing()};
};

// The trim drops all that is cached, so every cycle opens the process and copies its handles.
TEST_F(Sharing, CyclesOfOpeningAndOfRefusalKeepNoHandle) {
    Peer producer;
    const Block live = producer.share(kSize, 1);
    const Block stale = producer.share(kSize, 2);
    producer.free(stale);
    const Resources theirs = producer.resources();
    expect_flat_over_cycles([&](size_t number) {
        if (number % 16 == 0) {
            EXPECT_TRUE(self_.refuses(stale));
            // A peer that is asked nothing for long gives up.
            EXPECT_EQ(producer.pending(), 0U);
        }
        EXPECT_TRUE(self_.reads({live}));
        self_.trim_imports();
    });
    EXPECT_TRUE(stayed_flat(theirs, producer.resources(), kNoNewHandle));
}

TEST_F(Sharing, CyclesOfExportingFromNewProvidersKeepNoHandle) {
    expect_flat_over_cycles([&](size_t number) {
        const Block block = self_.share(kSize, number);
        EXPECT_TRUE(self_.reads({block}));
        self_.free(block);
        self_.destroy_pool_and_provider();
    });
}

// No table of exports guards a provider's own handle: only the section's identity does.
TEST_F(Sharing, ABareHandleIsRefusedOnceItsNameIsASuccessors) {
    const OsConfig config{.visibility = UMF_MEM_MAP_SHARED, .shm_name = unique_name()};
    Provider provider = make_os_provider(config);
    void* ptr = nullptr;
    size_t size = 0;
    ASSERT_OK(umfMemoryProviderAlloc(provider.get(), kSize, 0, &ptr));
    ASSERT_OK(umfMemoryProviderGetIPCHandleSize(provider.get(), &size));
    HandleBytes blob(size);
    ASSERT_OK(umfMemoryProviderGetIPCHandle(provider.get(), ptr, kSize, blob.data()));
    ASSERT_OK(umfMemoryProviderFree(provider.get(), ptr, kSize));
    provider.reset();
    provider = make_os_provider(config);
    EXPECT_EQ(umfMemoryProviderOpenIPCHandle(provider.get(), blob.data(), &ptr), kArg);
}

// Ends at once. Threads and processes draw their ids from one list.
DWORD id_of_new_thread() {
    DWORD id = 0;
    HANDLE thread = CreateThread(
        nullptr, 0, [](void*) { return DWORD{0}; }, nullptr, 0, &id);
    WaitForSingleObject(thread, 10'000);
    CloseHandle(thread);
    return id;
}

// Wine gives ids out again in the order of their release, so the id that came before the wanted
// one in one round announces it in the next.
bool wait_until_next_id_is(DWORD wanted) {
    constexpr int kMostThreads = 2000;
    DWORD herald = 0;
    DWORD previous = 0;
    for (int count = 0; count < kMostThreads; ++count) {
        const DWORD id = id_of_new_thread();
        if (id == herald) {
            return true;
        }
        herald = id == wanted ? previous : herald;
        previous = id;
    }
    return false;
}

TEST_F(Sharing, AHandleIsRefusedOnceItsProcessIdIsASuccessors) {
    if (!in_private_wine()) {
        GTEST_SKIP() << "process ids are reused on purpose only under scripts/with-wine";
    }
    Peer first;
    const DWORD id = first.id();
    const Block stale = first.share(kSize, 1);
    first.kill();
    for (int attempt = 0; attempt < 10; ++attempt) {
        if (!wait_until_next_id_is(id)) {
            continue;
        }
        Peer successor;
        if (successor.id() != id) {
            continue;
        }
        // The same program in the same steps, so its sections have the same handle values too.
        const Block fresh = successor.share(kSize, 2);
        const size_t handles = resources_in_use().descriptors;
        EXPECT_TRUE(self_.refuses(stale));
        EXPECT_NE(std::string(umfxLastErrorText()).find("now belongs to another process"),
                  std::string::npos)
            << umfxLastErrorText();
        self_.destroy_pool_and_provider();
        EXPECT_EQ(resources_in_use().descriptors, handles);
        EXPECT_TRUE(self_.reads({fresh}));
        return;
    }
    GTEST_SKIP() << "the system did not give the id " << id << " to a new process";
}

} // namespace
} // namespace umf::test
