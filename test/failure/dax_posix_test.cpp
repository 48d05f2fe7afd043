// The sweep over persistent memory. The emulated machine is slow, so these leave out what the
// fixed and file providers' sweeps cover.
#include "support/storage.hpp"
#include "sweep.hpp"

namespace umf::test {
namespace {

constexpr size_t kPage = 2 * kMiB;

class DaxFailureSweep : public testing::Test {
protected:
    void SetUp() override {
        for (const ProviderKind& kind : {devdax_kind(), fsdax_kind()}) {
            if (const std::string reason = kind.skip_reason(); !reason.empty()) {
                GTEST_SKIP() << reason;
            }
        }
    }
};

TEST_F(DaxFailureSweep, OfAWholeLifeOnADevice) {
    constexpr size_t kSize = 16 * kPage;
    Source source{umfDevDaxMemoryProviderOps(), make_devdax_params(devdax_path(), kSize), {}, true};
    // A later release makes up for an unlocking that failed, so only the last can keep pages.
    source.check_idle = [&](umf_memory_provider_handle_t /*provider*/, bool struck_in_destroy) {
        if (!struck_in_destroy) {
            const Provider rival = make_provider(source.ops, source.params.get());
            void* all = nullptr;
            EXPECT_OK(umfMemoryProviderAlloc(rival.get(), kSize, 0, &all));
        }
    };
    sweep([&] { live_one_life(source, umfProxyPoolOps()); });
}

TEST_F(DaxFailureSweep, NeverAcceptsMoreThanTheDeviceHas) {
    const DevDaxParams params = make_devdax_params(devdax_path(), devdax_size() + kPage);
    size_t nth = 0;
    do {
        injection::fail_call(++nth);
        const injection::Scope scope;
        EXPECT_NE(try_create(umfDevDaxMemoryProviderOps(), params.get()), kOk) << failed_call();
    } while (!failed_call().empty());
    injection::fail_call(0);
    EXPECT_GT(nth, 4U);
}

TEST_F(DaxFailureSweep, NeverLosesTheSynchronousMappingOfAFile) {
    sweep([] {
        const TemporaryFile file(fsdax_folder());
        const FileParams params = make_file_params(file.path());
        make_room_for_error_text();
        umf_memory_provider_handle_t provider = nullptr;
        STEP("create", [&] {
            return umfMemoryProviderCreate(umfFileMemoryProviderOps(), params.get(), &provider);
        });
        size_t page = 0;
        EXPECT_OK(umfMemoryProviderGetMinPageSize(provider, nullptr, &page));
        EXPECT_EQ(page, kPage);
        STEP(
            "destroy", [&] { return umfMemoryProviderDestroy(provider); }, Retry::kNo);
    });
}

} // namespace
} // namespace umf::test
