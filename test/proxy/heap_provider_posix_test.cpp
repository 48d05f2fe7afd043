// The OS provider with a copy on fork and a late name, and the pool calls for a malloc replacement.
#include "support/builtin.hpp"
#include "support/handle.hpp"
#include "support/pattern.hpp"
#include "support/posix.hpp"
#include "support/system.hpp"

#include <umf/ext/proxy.h>

#include <cstdio>
#include <filesystem>
#include <sys/wait.h>
#include <unistd.h>

namespace umf::test {
namespace {

constexpr size_t kSize = 300 * kKiB;

// The parameter tells whether the provider has a name.
class HeapProvider : public testing::TestWithParam<bool> {
protected:
    void SetUp() override {
        if (kThreadSanitized) {
            GTEST_SKIP() << "ThreadSanitizer allows no new thread in a threaded process's child";
        }
        const OsParams params = make_os_params({.visibility = UMF_MEM_MAP_SHARED});
        ASSERT_OK(umfxOsMemoryProviderParamsSetCopyOnFork(params.get(), true));
        if (GetParam()) {
            ASSERT_OK(umfxOsMemoryProviderParamsSetLateShmName(params.get(), prefix_.c_str()));
        }
        const auto before = open_descriptors();
        provider_ = make_provider(umfOsMemoryProviderOps(), params.get());
        for (const auto& [number, target] : open_descriptors()) {
            descriptor_ = before.contains(number) ? descriptor_ : number;
        }
        pool_ = make_scalable_pool(provider_.get());
        block_ = filled(kSize, 1);
    }

    void* filled(size_t size, uint64_t seed) const {
        void* block = umfPoolMalloc(pool_.get(), size);
        EXPECT_NE(block, nullptr) << umfxLastErrorText();
        memory_.fill(block, kSize, seed);
        return block;
    }

    void expect_export_shows(void* block, uint64_t seed) const {
        const HandleBytes handle = export_handle(block);
        void* view = nullptr;
        ASSERT_OK(umfxIPCOpen(handle.data(), handle.size(), 0, &view, nullptr));
        EXPECT_TRUE(memory_.holds(view, kSize, seed));
        EXPECT_OK(umfCloseIPCHandle(view));
    }

    void replace_contents(uint64_t old_seed, uint64_t new_seed) const {
        EXPECT_TRUE(memory_.holds(block_, kSize, old_seed));
        memory_.fill(block_, kSize, new_seed);
    }

    bool has_name(uint32_t process) const {
        return std::filesystem::exists("/dev/shm/" + prefix_ + std::to_string(process));
    }

    static uint32_t self() { return static_cast<uint32_t>(getpid()); }

    const MemoryAccess memory_ = MemoryAccess::host();
    const std::string prefix_ = unique_name() + "_";
    int descriptor_ = -1;
    Provider provider_;
    Pool pool_;
    void* block_ = nullptr;
};

INSTANTIATE_TEST_SUITE_P(AnonymousAndNamed, HeapProvider, testing::Bool());

TEST_P(HeapProvider, ChildAndGrandchildGetCopiesThatTheyCanExport) {
    expect_export_shows(block_, 1);
    EXPECT_TRUE(passes_in_forked_child([&] {
        replace_contents(1, 2);
        EXPECT_TRUE(passes_in_forked_child([&] { replace_contents(2, 3); }));
        expect_export_shows(block_, 2);
        expect_export_shows(filled(10 * kMiB, 4), 4);
        pool_.reset();
        provider_.reset();
    }));
    EXPECT_EQ(has_name(self()), GetParam());
    expect_export_shows(block_, 1);
}

TEST_P(HeapProvider, TheParentsLaterWritesStayOutOfTheChild) {
    const auto before = open_descriptors();
    auto child = start_forked([&](Channel& parent) {
        parent.read_line();
        EXPECT_TRUE(memory_.holds(block_, kSize, 1));
    });
    replace_contents(1, 2);
    child->channel().write_line("written");
    EXPECT_EQ(child->wait(), 0);
    child.reset();
    EXPECT_EQ(open_descriptors(), before);
}

TEST_P(HeapProvider, TheNameLastsFromTheFirstExportToTheEnd) {
    EXPECT_FALSE(has_name(self()));
    const auto export_and = [&](void (*end)(int)) {
        const auto child = start_forked([&](Channel& /*parent*/) {
            expect_export_shows(block_, 1);
            end(has_name(self()) == GetParam() ? 0 : 1);
        });
        EXPECT_EQ(child->wait(), 0);
        return child->id();
    };
    EXPECT_FALSE(has_name(export_and(exit)));
    const uint32_t abrupt = export_and(_exit);
    EXPECT_EQ(has_name(abrupt), GetParam());
    expect_export_shows(block_, 1);
    EXPECT_FALSE(has_name(abrupt));
    pool_.reset();
    provider_.reset();
    EXPECT_FALSE(has_name(self()));
}

TEST_P(HeapProvider, AFileThatTakesItsDescriptorIsLeftAlone) {
    FILE* file = tmpfile();
    ASSERT_EQ(write(fileno(file), "precious", 8), 8);
    ASSERT_EQ(dup2(fileno(file), descriptor_), descriptor_);
    fclose(file);

    expect_export_shows(filled(10 * kMiB, 2), 2);
    EXPECT_EQ(try_export(block_), kUnsupported);
    EXPECT_TRUE(passes_in_forked_child([&] {
        expect_export_shows(block_, 1);
        replace_contents(1, 3);
        pool_.reset();
        provider_.reset();
    }));
    EXPECT_TRUE(memory_.holds(block_, kSize, 1));
    pool_.reset();
    provider_.reset();

    char text[16] = {};
    EXPECT_EQ(pread(descriptor_, text, sizeof text, 0), 8);
    EXPECT_STREQ(text, "precious");
    EXPECT_EQ(close(descriptor_), 0);
}

TEST_P(HeapProvider, WithNoDescriptorToSpareTheChildGetsPrivatePages) {
    EXPECT_TRUE(passes_in_forked_child([&] {
        std::optional<DescriptorShortage> shortage(std::in_place);
        const pid_t child = fork();
        shortage.reset();
        if (child == 0) {
            replace_contents(1, 2);
            expect_export_shows(filled(10 * kMiB, 3), 3);
            EXPECT_EQ(try_export(block_), kUnsupported);
            pool_.reset();
            provider_.reset();
            _exit(HasFailure() ? 1 : 0);
        }
        int status = -1;
        EXPECT_EQ(waitpid(child, &status, 0), child);
        EXPECT_EQ(status, 0);
        EXPECT_TRUE(memory_.holds(block_, kSize, 1));
    }));
}

TEST(HeapProviderParams, RefuseWhatCannotWork) {
    const OsParams params = make_os_params({.visibility = UMF_MEM_MAP_SHARED});
    EXPECT_EQ(umfxOsMemoryProviderParamsSetCopyOnFork(nullptr, true), kArg);
    for (const std::string& prefix : {std::string(), std::string("a/b"), std::string(244, 'n')}) {
        EXPECT_EQ(umfxOsMemoryProviderParamsSetLateShmName(params.get(), prefix.c_str()), kArg);
    }
    EXPECT_EQ(umfxOsMemoryProviderParamsSetLateShmName(params.get(), nullptr), kArg);
    umf_memory_provider_handle_t provider = nullptr;
    ASSERT_OK(umfxOsMemoryProviderParamsSetLateShmName(params.get(), "late"));
    EXPECT_EQ(umfMemoryProviderCreate(umfOsMemoryProviderOps(), params.get(), &provider),
              kUnsupported);
    ASSERT_OK(umfxOsMemoryProviderParamsSetCopyOnFork(params.get(), true));
    ASSERT_OK(umfOsMemoryProviderParamsSetShmName(params.get(), "early"));
    EXPECT_EQ(umfMemoryProviderCreate(umfOsMemoryProviderOps(), params.get(), &provider),
              kUnsupported);
}

TEST(PoolFreeOr, PassesOnOnlyWhatIsNotThePools) {
    const Provider provider = make_os_provider();
    const Pool pool = make_scalable_pool(provider.get());
    static std::vector<void*> passed_on;
    const auto note = [](void* ptr) { passed_on.push_back(ptr); };
    for (const size_t size : {size_t{64}, kMiB}) {
        void* block = umfPoolMalloc(pool.get(), size);
        EXPECT_TRUE(umfxPoolContains(pool.get(), block));
        EXPECT_FALSE(umfxPoolContains(nullptr, block));
        umfxPoolFreeOr(pool.get(), block, note);
        EXPECT_EQ(umfPoolFree(pool.get(), block), kArg);
        umfxPoolFreeOr(pool.get(), block, note);
    }
    umfxPoolFreeOr(pool.get(), nullptr, note);
    umfxPoolFreeOr(pool.get(), &passed_on, nullptr);
    umfxPoolFreeOr(pool.get(), &passed_on, note);
    EXPECT_EQ(passed_on, std::vector<void*>{&passed_on});
    EXPECT_FALSE(umfxThreadHoldsLock());
}

} // namespace
} // namespace umf::test
