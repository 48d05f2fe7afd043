#include "support/builtin.hpp"
#include "support/threads.hpp"

#include <set>

namespace umf::test {
namespace {

TEST(ErrorText, EveryResultHasATextOfItsOwn) {
    std::set<std::string> texts = {""};
    for (const umf_result_t result :
         {kOk, kOom, kSpecific, kArg, kAlign, kUnsupported, kUser, kDependency, kResources, kPath,
          kUnknown, static_cast<umf_result_t>(1234)}) {
        ASSERT_NE(umfxResultString(result), nullptr);
        EXPECT_TRUE(texts.insert(umfxResultString(result)).second) << static_cast<int>(result);
    }
}

TEST(ErrorText, EachThreadStartsEmptyAndKeepsItsOwn) {
    EXPECT_EQ(umfPoolDestroy(nullptr), kArg);
    const std::string mine = umfxLastErrorText();
    EXPECT_NE(mine, "");
    on_another_thread([&] {
        EXPECT_STREQ(umfxLastErrorText(), "");
        int local = 0;
        EXPECT_EQ(umfFree(&local), kArg);
        EXPECT_STRNE(umfxLastErrorText(), "");
        EXPECT_NE(umfxLastErrorText(), mine);
    });
    EXPECT_EQ(umfxLastErrorText(), mine);
}

TEST(ErrorText, DifferentMistakesGetDifferentTexts) {
    const Provider provider = make_os_provider();
    const Pool pool = make_disjoint_pool(provider.get());
    std::set<std::string> texts = {"", umfxLastErrorText()};
    const auto expect_new_text = [&](bool failed) {
        EXPECT_TRUE(failed);
        EXPECT_TRUE(texts.insert(umfxLastErrorText()).second) << umfxLastErrorText();
    };
    void* block = umfPoolMalloc(pool.get(), 64);
    expect_new_text(umfPoolAlignedMalloc(pool.get(), 64, 3) == nullptr);
    expect_new_text(umfPoolMalloc(pool.get(), SIZE_MAX) == nullptr);
    expect_new_text(umfPoolCalloc(pool.get(), 1, 1) == nullptr);
    expect_new_text(umfPoolFree(pool.get(), offset_by(block, 1)) != kOk);
}

} // namespace
} // namespace umf::test
