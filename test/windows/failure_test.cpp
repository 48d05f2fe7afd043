// Each system call of an operation fails in turn. The operation must say so and keep nothing.
#include "support/builtin.hpp"
#include "support/pairing.hpp"
#include "support/party.hpp"
#include "windows/system_calls.hpp"

namespace umf::test {
namespace {

using Among = FailingCall::Among;
using Names = std::set<std::string>;

constexpr size_t kSize = 100 * kKiB;
constexpr Resources kNoNewHandleOrMapping{0, 0, kGiB};

// Gives the functions that were made to fail. `undo` runs after every attempt.
Names sweep(const std::function<umf_result_t()>& attempt, const std::function<void()>& undo) {
    EXPECT_OK(attempt());
    undo();
    const Resources before = resources_in_use();
    Names victims;
    for (size_t number = 0; !testing::Test::HasFailure(); ++number) {
        const umf_result_t result = (FailingCall(Among::kAcquiring, number), attempt());
        const std::string reason = umfxLastErrorText();
        const std::string victim = FailingCall::victim();
        SCOPED_TRACE("call " + std::to_string(number) + ", " + victim + ": " + reason);
        undo();
        EXPECT_TRUE(stayed_flat(before, resources_in_use(), kNoNewHandleOrMapping));
        if (victim.empty()) {
            EXPECT_OK(result);
            break;
        }
        victims.insert(victim);
        // A peer that can't be asked about counts as alive.
        if (victim != "OpenEventA") {
            EXPECT_TRUE(result == kOom || result == kSpecific || result == kUnknown)
                << umfxResultString(result);
            EXPECT_NE(reason.find("error 1450"), std::string::npos);
        }
    }
    return victims;
}

class FailingSystem : public PairingTest {
protected:
    void SetUp() override {
        serve_if_peer(GetParam());
        PairingTest::SetUp();
    }

    static bool is_named() { return provider_kind().name == named_shared_os_kind().name; }
};

TEST_P(FailingSystem, CreatingAndAllocating) {
    umf_memory_provider_handle_t provider = nullptr;
    void* ptr = nullptr;
    const OsParams params =
        make_os_params({.visibility = UMF_MEM_MAP_SHARED,
                        .protection = UMF_PROTECTION_READ,
                        .shm_name = is_named() ? std::optional(unique_name()) : std::nullopt});
    const Names victims = sweep(
        [&] {
            const umf_result_t result =
                umfMemoryProviderCreate(umfOsMemoryProviderOps(), params.get(), &provider);
            return result != kOk ? result : umfMemoryProviderAlloc(provider, kSize, 2 * kMiB, &ptr);
        },
        [&] {
            if (provider != nullptr) {
                EXPECT_OK(umfMemoryProviderFree(provider, std::exchange(ptr, nullptr), kSize));
                EXPECT_OK(umfMemoryProviderDestroy(std::exchange(provider, nullptr)));
            }
        });
    EXPECT_TRUE(victims.contains("CreateFileMappingW") && victims.contains("VirtualProtect"));
}

TEST_P(FailingSystem, TheFirstExportOfAProcess) {
    if (ran_in_new_process()) {
        return;
    }
    void* block = allocate_filled(kSize, 1);
    // What stays for good: the table of exports, and the event that shows this process alive.
    const size_t before = resources_in_use().descriptors;
    size_t number = 0;
    for (; (FailingCall(Among::kAcquiring, number), try_export(block)) != kOk; ++number) {
        ASSERT_FALSE(FailingCall::victim().empty()) << umfxLastErrorText();
        const size_t now = resources_in_use().descriptors;
        ASSERT_TRUE(now == before || now == before + 2) << FailingCall::victim();
    }
    EXPECT_GE(number, 5U);
    EXPECT_EQ(resources_in_use().descriptors, before + 2);
    Peer consumer;
    EXPECT_TRUE(consumer.reads({exported(block, kSize, 1)}));
    EXPECT_OK(umfFree(block));
}

TEST_P(FailingSystem, OpeningAnotherProcesssBlock) {
    Peer producer;
    const Block block = producer.share(kSize, 7);
    void* ptr = nullptr;
    const Names victims = sweep([&] { return open_handle(pool_, block.handle, &ptr); },
                                [&] {
                                    if (ptr != nullptr) {
                                        EXPECT_TRUE(has_pattern(ptr, kSize, 7));
                                        EXPECT_OK(umfCloseIPCHandle(std::exchange(ptr, nullptr)));
                                    }
                                    EXPECT_OK(umfxIPCTrim());
                                });
    for (const char* name : {"OpenProcess", "GetProcessTimes", "DuplicateHandle", "CreateEventA"}) {
        EXPECT_TRUE(victims.contains(name)) << name;
    }
    EXPECT_EQ(victims.contains("OpenFileMappingW"), is_named());
    producer.free(block);
    EXPECT_EQ(producer.pending(), 0U) << "a failed open kept its hold";
}

INSTANTIATE_TEST_SUITE_P(Windows, FailingSystem,
                         testing::ValuesIn(pairings({proxy_pool_kind()},
                                                    {anonymous_shared_os_kind(),
                                                     named_shared_os_kind()})),
                         pairing_name);

TEST(FailingRelease, IsReportedAndCanBeRepeated) {
    for (const auto visibility : {UMF_MEM_MAP_PRIVATE, UMF_MEM_MAP_SHARED}) {
        const Provider provider = make_os_provider({.visibility = visibility});
        void* ptr = nullptr;
        ASSERT_OK(umfMemoryProviderAlloc(provider.get(), 2 * kSize, 0, &ptr));
        // The first half leaves its reservation or view in place, and the second ends it.
        for (void* half : {ptr, offset_by(ptr, kSize)}) {
            const auto free = [&] { return umfMemoryProviderFree(provider.get(), half, kSize); };
            fill_pattern(half, kSize, 3);
            EXPECT_EQ((FailingCall(Among::kReleasing, 0), free()), kSpecific);
            EXPECT_TRUE(has_pattern(half, kSize, 3));
            EXPECT_OK(free());
        }
    }
}

} // namespace
} // namespace umf::test
