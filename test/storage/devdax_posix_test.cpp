#include "support/builtin.hpp"
#include "support/calls.hpp"
#include "support/party.hpp"
#include "support/posix.hpp"
#include "support/storage.hpp"
#include "support/threads.hpp"

namespace umf::test {
namespace {

constexpr size_t kPage = 2 * kMiB;

class DevDax : public testing::Test {
protected:
    void SetUp() override {
        if (const std::string reason = devdax_kind().skip_reason(); !reason.empty()) {
            GTEST_SKIP() << reason;
        }
        serve_if_peer({proxy_pool_kind(), devdax_kind()});
        provider_ = make_devdax_provider();
        ASSERT_TRUE(provider_);
    }

    /// Takes every page that can be had, overwrites its start, and frees them all again.
    static size_t scribble_on_free_pages(const Provider& provider) {
        std::vector<void*> pages;
        for (void* ptr = nullptr; umfMemoryProviderAlloc(provider.get(), 64, 0, &ptr) == kOk;) {
            fill_pattern(ptr, 64, UINT64_MAX);
            pages.push_back(ptr);
        }
        for (void* ptr : pages) {
            EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, 64));
        }
        return pages.size();
    }

    const size_t size_ = devdax_size();
    const size_t pages_ = size_ / kPage;
    Provider provider_;
};

TEST_F(DevDax, TheSizeMustBeWholePagesThatTheDeviceHas) {
    const auto create = [](size_t size) {
        return try_create(umfDevDaxMemoryProviderOps(),
                          make_devdax_params(devdax_path(), size).get());
    };
    EXPECT_EQ(create(0), kArg);
    EXPECT_EQ(create(kPage + 4096), kUnknown);
    EXPECT_EQ(create(size_ + kPage), kUnknown);
    EXPECT_OK(create(kPage));
}

TEST_F(DevDax, TheWholeDeviceCanBeAllocatedAndNoMore) {
    EXPECT_EQ(name_of(provider_), "DEVDAX");
    EXPECT_EQ(try_allocate(provider_, size_ + 1), kOom);
    EXPECT_EQ(try_allocate(provider_, SIZE_MAX), kOom);
    EXPECT_EQ(try_allocate(provider_, 64, size_t{1} << 63), kOom);
    EXPECT_EQ(try_allocate(provider_, 64, 3 * kPage), kAlign);
    EXPECT_EQ(scribble_on_free_pages(provider_), pages_);
    void* all = allocate(provider_, size_);
    ASSERT_NE(all, nullptr);
    EXPECT_EQ(address_of(all) % kPage, 0U);
    fill_pattern(offset_by(all, size_ - 8192), 8192, 1);
    EXPECT_OK(umfMemoryProviderPurgeForce(provider_.get(), offset_by(all, size_ - 8192), 8192));
    EXPECT_TRUE(is_zeroed(offset_by(all, size_ - 8192), 8192));
    EXPECT_EQ(try_allocate(provider_, 1), kOom);
}

TEST_F(DevDax, ProvidersShareTheDevicePageByPage) {
    const Provider other = make_devdax_provider();
    void* ptr = allocate(provider_, kPage + 200);
    ASSERT_NE(ptr, nullptr);
    void* tail = offset_by(ptr, kPage + 100);
    fill_pattern(ptr, 64, 1);
    EXPECT_EQ(scribble_on_free_pages(other), pages_ - 2);
    EXPECT_TRUE(has_pattern(ptr, 64, 1));

    ASSERT_OK(umfMemoryProviderAllocationSplit(provider_.get(), ptr, kPage + 200, kPage + 100));
    EXPECT_OK(umfMemoryProviderFree(provider_.get(), ptr, 0));
    EXPECT_EQ(scribble_on_free_pages(other), pages_ - 1) << "the tail still needs its page";
    EXPECT_EQ(umfMemoryProviderPurgeForce(provider_.get(), ptr, kPage), kSpecific);
    EXPECT_OK(umfMemoryProviderFree(provider_.get(), tail, 0));
    EXPECT_OK(try_allocate(other, size_));
}

TEST_F(DevDax, RacingProvidersNeverGetTheSamePage) {
    on_threads(3, [](size_t thread) {
        const Provider provider = make_devdax_provider();
        for (uint64_t seed = thread; seed < 600; seed += 3) {
            void* ptr = allocate(provider, (1 + seed % 2) * kPage);
            ASSERT_NE(ptr, nullptr);
            fill_pattern(ptr, 4096, seed);
            std::this_thread::yield();
            EXPECT_TRUE(has_pattern(ptr, 4096, seed));
            EXPECT_OK(umfMemoryProviderFree(provider.get(), ptr, 0));
        }
    });
    EXPECT_OK(try_allocate(provider_, size_));
}

TEST_F(DevDax, AnOpenBlockIsNotHandedOutOnceItsOwnerHasGone) {
    Peer consumer;
    for (const bool is_killed : {true, false}) {
        Peer producer;
        producer.share(64, 1);
        const Block seen = consumer.open(producer.share(64, 2));
        is_killed ? producer.kill() : producer.finish();
        EXPECT_EQ(scribble_on_free_pages(provider_), pages_ - 1);
        EXPECT_TRUE(consumer.holds(seen));
        if (is_killed) {
            consumer.close(seen);
            consumer.trim_imports();
        } else {
            consumer.kill();
        }
        EXPECT_EQ(scribble_on_free_pages(provider_), pages_);
    }
}

TEST_F(DevDax, AConsumersIdleMappingDoesNotStarveTheOwner) {
    const Pool pool = make_pool(umfProxyPoolOps(), provider_.get());
    Peer consumer;
    for (uint64_t seed = 0; seed < 3; ++seed) {
        void* all = umfPoolMalloc(pool.get(), size_);
        ASSERT_NE(all, nullptr) << umfxLastErrorText();
        fill_pattern(all, 64, seed);
        EXPECT_TRUE(consumer.reads({exported(all, 64, seed)}));
        EXPECT_OK(umfPoolFree(pool.get(), all));
    }
    consumer.trim_imports();
    EXPECT_OK(try_allocate(provider_, 64));
    EXPECT_OK(try_allocate(make_devdax_provider(), size_));
}

TEST_F(DevDax, AForkedChildNeitherTakesNorReleasesItsParentsPages) {
    void* ptr = allocate(provider_, size_);
    EXPECT_TRUE(passes_in_forked_child([&] {
        EXPECT_OK(umfMemoryProviderFree(provider_.get(), ptr, size_));
        EXPECT_EQ(try_allocate(provider_, 64), kUnsupported);
        provider_.reset();
    }));
    EXPECT_EQ(try_allocate(make_devdax_provider(), 64), kOom);

    const auto child = start_forked([](Channel& parent) {
        parent.write_line("started");
        parent.read_line();
    });
    EXPECT_EQ(child->channel().read_line(), "started");
    provider_.reset();
    EXPECT_OK(try_allocate(make_devdax_provider(), size_));
}

} // namespace
} // namespace umf::test
