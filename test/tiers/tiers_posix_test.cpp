// Scratch files, and what tiers and wrappers do in a forked child.
#include "common.hpp"
#include "support/handle.hpp"
#include "support/pattern.hpp"
#include "support/posix.hpp"
#include "support/storage.hpp"

#include <umf/ext/persistence.h>
#include <umf/ext/proxy.h>

#include <filesystem>

#include <sys/mman.h>
#include <sys/stat.h>

namespace umf::test {
namespace {

namespace fs = std::filesystem;

class Scratch : public testing::Test {
protected:
    void SetUp() override {
        fs::create_directory(folder_.path());
        umf_memory_provider_handle_t provider = nullptr;
        ASSERT_OK(umfxScratchProviderCreate(folder_.path().c_str(), &provider));
        provider_.reset(provider);
        pool_ = make_scalable_pool(provider);
    }

    /// The storage of the files that this process has open in the folder, if it has any.
    std::optional<size_t> storage() const {
        std::optional<size_t> bytes;
        for (const auto& [number, link] : open_descriptors()) {
            if (struct stat status{};
                link.starts_with(folder_.path()) && fstat(number, &status) == 0) {
                EXPECT_EQ(status.st_nlink, 0U);
                bytes = static_cast<size_t>(status.st_blocks) * 512;
            }
        }
        return bytes;
    }

    TemporaryFile folder_;
    Provider provider_;
    Pool pool_;
};

TEST_F(Scratch, HasNoNameAndTakesStorageOnlyWhileItNeedsIt) {
    void* block = umfPoolMalloc(pool_.get(), 8 * kMiB);
    EXPECT_GE(storage(), 8 * kMiB);
    EXPECT_TRUE(fs::is_empty(folder_.path()));
    uint64_t offset = 0;
    EXPECT_EQ(umfxPoolOffsetOf(pool_.get(), block, &offset), kUnsupported);
    EXPECT_OK(umfPoolFree(pool_.get(), block));
    EXPECT_OK(umfPoolTrimMemory(pool_.get(), 0));
    EXPECT_LT(storage(), 64 * kKiB);
    pool_.reset();
    provider_.reset();
    EXPECT_EQ(storage(), std::nullopt);
}

// Private pages would come back as zeros.
TEST_F(Scratch, ItsPagesAreTheFilesAndCanBeShared) {
    void* block = umfPoolAlignedMalloc(pool_.get(), kMiB, 64 * kKiB);
    fill_pattern(block, kMiB, 1);
    ASSERT_EQ(madvise(block, kMiB, MADV_DONTNEED), 0);
    EXPECT_TRUE(has_pattern(block, kMiB, 1));
    void* opened = must_open(pool_, export_handle(block));
    EXPECT_TRUE(has_pattern(opened, kMiB, 1));
    EXPECT_OK(umfCloseIPCHandle(opened));
}

TEST_F(Scratch, NeedsAFolder) {
    umf_memory_provider_handle_t provider = nullptr;
    for (const std::string& path : {folder_.path() + "/missing", std::string("/dev/null"),
                                    std::string(), std::string(5000, 'x')}) {
        EXPECT_EQ(umfxScratchProviderCreate(path.c_str(), &provider), kArg);
    }
    EXPECT_EQ(umfxScratchProviderCreate(nullptr, &provider), kArg);
    EXPECT_EQ(umfxScratchProviderCreate(folder_.path().c_str(), nullptr), kArg);
}

TEST_F(Scratch, AChildPassesOverItsParentsTierEvenThroughAWrapper) {
    const Provider wrapper = wrap(provider_);
    const Provider memory = make_os_provider();
    const Pool first = make_scalable_pool(wrapper.get());
    const Pool second = make_scalable_pool(memory.get());
    const Pool pool = make_tiered({first.get(), second.get()});
    void* block = umfPoolMalloc(pool.get(), 100);
    fill_pattern(block, 100, 1);
    EXPECT_TRUE(passes_in_forked_child([&] {
        EXPECT_OK(umfPoolFree(pool.get(), block));
        EXPECT_OK(umfPoolTrimMemory(pool.get(), 0));
        EXPECT_EQ(tier_of(pool, umfPoolCalloc(pool.get(), 1, 100)), 1U);
        EXPECT_EQ(tier_of(pool, umfPoolMalloc(pool.get(), 100)), 1U);
    }));
    EXPECT_TRUE(has_pattern(block, 100, 1));
}

TEST(StatedTraits, MemoryThatIsStatedToBeSharedStaysTheParents) {
    const Provider inner = make_os_provider();
    const Provider wrapper = wrap(inner);
    const umfx_provider_traits_t traits = {.shared = UMFX_TRAIT_YES};
    ASSERT_OK(umfxMemoryProviderSetTraits(wrapper.get(), &traits));
    const Pool pool = make_scalable_pool(wrapper.get());
    EXPECT_TRUE(
        passes_in_forked_child([&] { EXPECT_EQ(umfPoolMalloc(pool.get(), 100), nullptr); }));
}

TEST(SecretMemory, IsAskedForInAnyLetterCase) {
    if (ran_in_new_process({.environment = {{"UMF_MEM_FD_FUNC", " \"MemFD_Secret\" "}}})) {
        return;
    }
    const OsParams params = make_os_params({.visibility = UMF_MEM_MAP_SHARED});
    ASSERT_OK(umfxOsMemoryProviderParamsSetCopyOnFork(params.get(), true));
    EXPECT_EQ(try_create(umfOsMemoryProviderOps(), params.get()), kUnsupported);
}

} // namespace
} // namespace umf::test
