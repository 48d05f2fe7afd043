#include "support/fence.hpp"
#include "support/pairing.hpp"
#include "support/recording_pool.hpp"
#include "support/recording_provider.hpp"
#include "support/system.hpp"
#include "support/threads.hpp"

namespace umf::test {
namespace {

class Deferred : public PairingTest {};

TEST_P(Deferred, BadArgumentsRunNoCallbackAndLeaveTheBlockLive) {
    ManualFence manual;
    umfx_fence_t fence = manual.get();
    void* block = allocate_filled(64, 1);
    EXPECT_EQ(umfxPoolFreeWhen(nullptr, block, &fence), kArg);
    EXPECT_EQ(umfxPoolFreeWhen(pool_.get(), block, nullptr), kArg);
    EXPECT_EQ(umfxPoolFreeWhen(pool_.get(), offset_by(block, 8), &fence), kArg);
    EXPECT_EQ(umfxPoolFreeWhen(pool_.get(), &fence, &fence), kArg);
    fence.query = nullptr;
    EXPECT_EQ(umfxPoolFreeWhen(pool_.get(), block, &fence), kArg);
    EXPECT_EQ(umfxPoolCollect(nullptr, nullptr), kArg);
    EXPECT_OK(umfPoolFree(pool_.get(), block));
    pool_.reset();
    EXPECT_EQ(manual.queries + manual.waits + manual.releases, 0);
}

TEST_P(Deferred, AFenceWithoutABlockIsStillSeenToItsEnd) {
    ManualFence fence;
    ASSERT_OK(fence.guard(pool_.get(), nullptr));
    EXPECT_OK(umfxPoolCollect(pool_.get(), nullptr));
    EXPECT_EQ(fence.releases, 0);
    fence.status = UMFX_FENCE_COMPLETE;
    EXPECT_EQ(pending_blocks(pool_), 0U);
    EXPECT_EQ(fence.releases, 1);
}

TEST_P(Deferred, FencesEndInAnyOrderAndAFailureIsReportedOnce) {
    std::array<ManualFence, 3> fences;
    for (ManualFence& fence : fences) {
        ASSERT_OK(fence.guard(pool_.get(), allocate_filled(64, 1)));
    }
    fences[1].status = UMFX_FENCE_FAILED;
    size_t pending = 0;
    EXPECT_EQ(umfxPoolCollect(pool_.get(), &pending), kUser);
    EXPECT_EQ(pending, 2U);
    EXPECT_EQ(fences[1].releases, 1);
    fences[2].status = UMFX_FENCE_COMPLETE;
    EXPECT_EQ(pending_blocks(pool_), 1U);
    pool_.reset();
    for (const ManualFence& fence : fences) {
        EXPECT_EQ(fence.releases, 1);
    }
    EXPECT_EQ(fences[0].waits, 1);
    EXPECT_EQ(fences[1].waits + fences[2].waits, 0);
}

TEST_P(Deferred, TrimPollsFences) {
    ManualFence fence;
    ASSERT_OK(fence.guard(pool_.get(), allocate_filled(64, 1)));
    fence.status = UMFX_FENCE_COMPLETE;
    umfPoolTrimMemory(pool_.get(), 0);
    EXPECT_EQ(fence.releases, 1);
}

TEST_P(Deferred, DestroyPollsAFenceThatHasNoWait) {
    int queries_left = 5;
    const umfx_fence_t fence = {&queries_left,
                                [](void* context) {
                                    return --*static_cast<int*>(context) > 0 ? UMFX_FENCE_PENDING
                                                                             : UMFX_FENCE_COMPLETE;
                                },
                                nullptr, nullptr};
    ASSERT_OK(umfxPoolFreeWhen(pool_.get(), allocate_filled(64, 1), &fence));
    pool_.reset();
    EXPECT_EQ(queries_left, 0);
}

TEST_P(Deferred, EndedFencesAreCollectedBeforeMemoryRunsOut) {
    const Provider fixed = make_fixed_provider(8 * kMiB);
    std::array<ManualFence, 2> fences;
    const Pool pool = pool_kind().make(fixed.get(), 0);
    for (ManualFence& fence : fences) {
        void* block = umfPoolMalloc(pool.get(), 6 * kMiB);
        ASSERT_NE(block, nullptr) << umfxLastErrorText();
        ASSERT_OK(fence.guard(pool.get(), block));
        EXPECT_EQ(umfPoolMalloc(pool.get(), 6 * kMiB), nullptr);
        fence.status = UMFX_FENCE_COMPLETE;
    }
}

TEST_P(Deferred, AProgramThatNeverCollectsStaysBounded) {
    RecordingProvider record;
    const Provider provider = record.create();
    std::vector<ManualFence> fences(rounds(40000));
    const Pool pool = pool_kind().make(provider.get(), 0);
    for (ManualFence& fence : fences) {
        ASSERT_OK(fence.guard(pool.get(), umfPoolMalloc(pool.get(), 8 * kKiB)));
        fence.status = UMFX_FENCE_COMPLETE;
    }
    EXPECT_LE(record.live_bytes(), 8 * kMiB);
}

TEST_P(Deferred, CallbacksMayUseThePool) {
    struct Context {
        umf_memory_pool_handle_t pool;
        ManualFence next;
    } context{pool_.get(), {}};
    const umfx_fence_t fence = {
        &context,
        [](void* state) {
            auto* pool = static_cast<Context*>(state)->pool;
            EXPECT_OK(umfPoolFree(pool, umfPoolMalloc(pool, 3 * kMiB)));
            return UMFX_FENCE_COMPLETE;
        },
        nullptr,
        [](void* state) {
            auto* self = static_cast<Context*>(state);
            EXPECT_OK(self->next.guard(self->pool, umfPoolMalloc(self->pool, 64)));
        }};
    ASSERT_OK(umfxPoolFreeWhen(pool_.get(), allocate_filled(64, 1), &fence));
    pool_.reset();
    EXPECT_EQ(context.next.releases, 1);
}

TEST_P(Deferred, ThreadsReleaseEachFenceExactlyOnce) {
    std::vector<ManualFence> fences(4000);
    on_threads(4, [&](size_t thread) {
        for (size_t index = thread; index < fences.size(); index += 4) {
            void* block = allocate_filled(256, index);
            EXPECT_OK(fences[index].guard(pool_.get(), block));
            EXPECT_OK(index % 3 == 0 ? umfxPoolCollect(pool_.get(), nullptr) : kOk);
            EXPECT_TRUE(has_pattern(block, 256, index));
            fences[index].status = UMFX_FENCE_COMPLETE;
        }
    });
    EXPECT_EQ(pending_blocks(pool_), 0U);
    EXPECT_TRUE(std::all_of(fences.begin(), fences.end(),
                            [](const ManualFence& fence) { return fence.releases == 1; }));
}

INSTANTIATE_TEST_SUITE_P(Builtin, Deferred,
                         testing::ValuesIn(pairings(core_pool_kinds(), {private_os_kind()})),
                         pairing_name);

TEST(DeferredInAClientsPool, TheFreeComesAfterTheFenceAndItsErrorIsKept) {
    const Provider provider = make_os_provider();
    RecordingPool record;
    const Pool pool = record.create(provider.get());
    ManualFence fence;
    void* block = umfPoolMalloc(pool.get(), 64);
    ASSERT_OK(fence.guard(pool.get(), block));
    EXPECT_EQ(pending_blocks(pool), 1U);
    EXPECT_EQ(record.count(Op::kFree), 0U);
    record.fail(Op::kFree, kSpecific, 1);
    fence.status = UMFX_FENCE_COMPLETE;
    EXPECT_EQ(umfxPoolCollect(pool.get(), nullptr), kSpecific);
    EXPECT_EQ(record.calls(Op::kFree), (std::vector<Call>{{Op::kFree, block}}));
    EXPECT_EQ(pending_blocks(pool), 0U);
}

} // namespace
} // namespace umf::test
