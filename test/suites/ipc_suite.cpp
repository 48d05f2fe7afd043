#include "suites/ipc_suite.hpp"

#include "support/fence.hpp"
#include "support/recording_provider.hpp"
#include "support/threads.hpp"

namespace umf::test {

void IpcSuite::SetUp() {
    serve_if_peer(GetParam());
    PairingTest::SetUp();
}

void IpcSuite::expect_not_reused(const Block& block) {
    umfPoolTrimMemory(pool_.get(), 0);
    for (const void* other : churn(pool_, memory(), block.size)) {
        EXPECT_TRUE(address_of(other) + block.size <= block.address ||
                    block.address + block.size <= address_of(other));
    }
}

GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(IpcSuite);

namespace {

/// A pooled block that shares its slab, and one that has provider memory to itself.
constexpr std::array<size_t, 2> kSmallAndLarge = {64, 3 * kMiB};

TEST_P(IpcSuite, EachSideSeesTheOthersWrites) {
    Peer consumer;
    for (const size_t size : {size_t{1}, size_t{64}, size_t{5000}, size_t{100001}, 3 * kMiB + 5}) {
        SCOPED_TRACE(size);
        const Block first = share(size, 1);
        const Block block = share(size, 2);
        Block seen = consumer.open(block);
        ASSERT_TRUE(consumer.holds(seen));
        consumer.refill(seen, 3);
        EXPECT_TRUE(memory().holds(pointer_to(block.address), size, 3));
        EXPECT_TRUE(memory().holds(pointer_to(first.address), size, 1));
        consumer.close(seen);
        free(first);
        free(block);
    }
}

TEST_P(IpcSuite, AlignedBlocksOpenAtTheRightBytes) {
    Peer consumer;
    for (size_t alignment = 256; alignment <= provider_kind().max_alignment; alignment *= 8) {
        const Block spacer = share(5000, 0);
        void* ptr = umfPoolAlignedMalloc(pool_.get(), 5000, alignment);
        ASSERT_NE(ptr, nullptr) << umfxLastErrorText();
        memory().fill(ptr, 5000, alignment);
        const Block block = exported(ptr, 5000, alignment);
        EXPECT_TRUE(consumer.reads({block})) << alignment;
        free(spacer);
        free(block);
    }
}

TEST_P(IpcSuite, AHandleRemembersItsOffset) {
    Peer consumer;
    size_t handle_size = 0;
    ASSERT_OK(umfPoolGetIPCHandleSize(pool_.get(), &handle_size));
    EXPECT_LT(handle_size, 8 * kKiB);
    for (const size_t size : kSmallAndLarge) {
        const Block whole = share(size, 1);
        void* tail = pointer_to(whole.address + size - 24);
        memory().fill(tail, 24, 2);
        const Block part = exported(tail, 24, 2);
        EXPECT_EQ(whole.handle.size(), handle_size);
        EXPECT_EQ(part.handle.size(), handle_size);
        const Block seen_part = consumer.open(part);
        const Block seen_whole = consumer.open(whole);
        EXPECT_TRUE(consumer.holds(seen_part));
        EXPECT_EQ(seen_part.address, seen_whole.address + size - 24);
        consumer.close(seen_whole);
        consumer.close(seen_part);
    }
}

TEST_P(IpcSuite, TheExporterOpensItsOwnHandleAndHoldsTheBlock) {
    for (const size_t size : kSmallAndLarge) {
        const Block block = share(size, 1);
        void* seen = must_open(pool_, block.handle);
        ASSERT_NE(seen, nullptr);
        free(block);
        expect_not_reused(block);
        EXPECT_TRUE(memory().holds(seen, size, 1));
        EXPECT_OK(umfCloseIPCHandle(seen));
        EXPECT_EQ(umfCloseIPCHandle(seen), kArg) << "a surplus close";
        EXPECT_EQ(try_open(pool_, block.handle), kArg);
        EXPECT_OK(umfxIPCTrim());
        EXPECT_EQ(pending_blocks(pool_), 0U);
    }
}

TEST_P(IpcSuite, AMappingBelongsToNoPoolAndCountsItsOpens) {
    Peer producer;
    const Block block = producer.share(4096, 1);
    void* seen = must_open(pool_, block.handle);
    ASSERT_NE(seen, nullptr);
    EXPECT_EQ(must_open(pool_, block.handle), seen);
    EXPECT_EQ(pool_of(seen), nullptr);
    EXPECT_EQ(umfFree(seen), kArg);
    EXPECT_EQ(try_export(seen), kUnknown);
    producer.free(block);
    EXPECT_OK(umfCloseIPCHandle(offset_by(seen, 4095)));
    EXPECT_EQ(producer.pending(), 1U);
    EXPECT_TRUE(memory().holds(seen, 4096, 1));
    EXPECT_OK(umfCloseIPCHandle(seen));
    EXPECT_EQ(umfCloseIPCHandle(seen), kArg);
    // Some drivers' idle mappings would keep the producer from freeing its memory.
    EXPECT_OK(umfxIPCTrim());
}

TEST_P(IpcSuite, OnlyLiveBlocksAreExported) {
    for (const size_t size : kSmallAndLarge) {
        const Block neighbour = share(size, 1);
        void* block = allocate_filled(size, 2);
        EXPECT_OK(umfPoolFree(pool_.get(), block));
        EXPECT_EQ(try_export(block), kArg);
        free(neighbour);
        EXPECT_EQ(try_export(pointer_to(neighbour.address)), kArg);
        EXPECT_EQ(umfPoolFree(pool_.get(), pointer_to(neighbour.address)), kArg);
    }
}

TEST_P(IpcSuite, AFreedBlocksHandleFailsWhetherOrNotItsSlabIsMapped) {
    Peer regular;
    Peer newcomer;
    for (const size_t size : kSmallAndLarge) {
        SCOPED_TRACE(size);
        const Block neighbour = share(size, 1);
        const Block kept_open = regular.open(neighbour);
        const Block block = share(size, 2);
        EXPECT_TRUE(regular.reads({block}));
        free(block);
        EXPECT_TRUE(regular.refuses(block));
        const Block successor = share(size, 3);
        EXPECT_TRUE(regular.refuses(block));
        EXPECT_TRUE(newcomer.refuses(block));
        EXPECT_TRUE(regular.reads({successor}));
        EXPECT_TRUE(regular.refuses(block));
        EXPECT_TRUE(regular.holds(kept_open));
        regular.close(kept_open);
    }
}

TEST_P(IpcSuite, ReallocThatMovesABlockMakesItsHandleStale) {
    if (!pool_kind().full_heap || !memory().on_host) {
        GTEST_SKIP() << "this pairing has no realloc";
    }
    Peer consumer;
    for (const size_t size : kSmallAndLarge) {
        const Block block = share(size, 1);
        const Block seen = consumer.open(block);
        void* shrunk = umfPoolRealloc(pool_.get(), pointer_to(block.address), size / 8);
        churn(pool_, memory(), size / 2);
        EXPECT_TRUE(consumer.holds(seen)) << "the part that realloc cut off was reused";
        void* grown = umfPoolRealloc(pool_.get(), shrunk, size * 3);
        ASSERT_NE(grown, nullptr);
        EXPECT_TRUE(has_pattern(grown, size / 8, 1));
        EXPECT_TRUE(address_of(grown) == block.address || consumer.refuses(block));
        churn(pool_, memory(), size);
        EXPECT_TRUE(consumer.holds(seen));
        consumer.close(seen);
        fill_pattern(grown, size * 3, 2);
        EXPECT_TRUE(consumer.reads({exported(grown, size * 3, 2)}));
        EXPECT_OK(umfPoolFree(pool_.get(), grown));
    }
}

TEST_P(IpcSuite, AnOpenBlockOutlivesItsFreeUntilEveryHolderClosesOrDies) {
    for (const size_t size : kSmallAndLarge) {
        SCOPED_TRACE(size);
        Peer closes;
        Peer is_killed;
        Peer exits;
        const Block block = share(size, 1);
        const Block first = closes.open(block);
        const Block second = is_killed.open(block);
        const Block third = exits.open(block);
        free(block);
        EXPECT_EQ(umfPoolFree(pool_.get(), pointer_to(block.address)), kArg);
        EXPECT_TRUE(closes.refuses(block));
        expect_not_reused(block);
        EXPECT_TRUE(closes.holds(first));
        closes.close(first);
        closes.trim_imports();
        EXPECT_TRUE(exits.holds(third));
        exits.finish();
        EXPECT_EQ(pending_blocks(pool_), 1U);
        expect_not_reused(block);
        EXPECT_TRUE(is_killed.holds(second));
        is_killed.kill();
        EXPECT_TRUE(eventually([this] { return pending_blocks(pool_) == 0; }));
    }
}

TEST_P(IpcSuite, ABlockWaitsForBothItsFenceAndItsHolder) {
    Peer consumer;
    ManualFence fence;
    const Block block = share(64, 1);
    const Block seen = consumer.open(block);
    ASSERT_OK(fence.guard(pool_.get(), pointer_to(block.address)));
    EXPECT_TRUE(consumer.refuses(block));
    fence.status = UMFX_FENCE_COMPLETE;
    EXPECT_EQ(pending_blocks(pool_), 1U);
    expect_not_reused(block);
    EXPECT_TRUE(consumer.holds(seen));
    consumer.close(seen);
    consumer.trim_imports();
    EXPECT_EQ(pending_blocks(pool_), 0U);
    EXPECT_EQ(fence.releases, 1);
}

TEST_P(IpcSuite, DestroyUnderAHolderLeavesItsBytesReadable) {
    Peer consumer;
    const Block small = share(64, 1);
    const Block large = share(3 * kMiB, 2);
    const Block unopened = share(64, 3);
    const std::array<Block, 2> seen = {consumer.open(small), consumer.open(large)};
    free(large);
    pool_ = pool_kind().make(provider_.get(), 0);
    EXPECT_EQ(pool_of(pointer_to(small.address)), nullptr);
    EXPECT_TRUE(consumer.refuses(unopened));
    expect_not_reused(small);
    expect_not_reused(large);
    EXPECT_TRUE(consumer.holds(seen[0]) && consumer.holds(seen[1]));
    pool_.reset();
    provider_.reset();
    for (const Block& block : seen) {
        EXPECT_TRUE(consumer.holds(block));
        consumer.close(block);
    }
}

TEST_P(IpcSuite, ARegionParkedByDestroyGoesBackAfterTheClose) {
    pool_.reset();
    RecordingProvider record(std::move(provider_));
    const Provider wrapper = record.create();
    Pool pool = pool_kind().make(wrapper.get(), 0);
    Peer consumer;
    void* ptr = umfPoolMalloc(pool.get(), 64);
    const Block seen = consumer.open(exported(ptr, 64, 0));
    pool = pool_kind().make(wrapper.get(), 0);
    pending_blocks(pool);
    EXPECT_GT(record.live_bytes(), 0U);
    consumer.close(seen);
    consumer.trim_imports();
    EXPECT_EQ(pending_blocks(pool), 0U);
    EXPECT_EQ(record.live_bytes(), 0U);
    EXPECT_EQ(record.stray_frees(), 0U);
}

TEST_P(IpcSuite, DestroyingTheConsumersPoolReleasesItsHolds) {
    Peer consumer;
    const Block block = share(64, 1);
    consumer.open(block);
    free(block);
    EXPECT_EQ(pending_blocks(pool_), 1U);
    consumer.destroy_pool_and_provider();
    EXPECT_EQ(pending_blocks(pool_), 0U);
}

TEST_P(IpcSuite, TheExportersDeathLeavesOpenBlocksUsableAndOthersClosed) {
    for (const size_t size : kSmallAndLarge) {
        Peer producer;
        const Block block = producer.share(size, 1);
        const Block unopened = producer.share(size, 2);
        void* seen = must_open(pool_, block.handle);
        ASSERT_NE(seen, nullptr);
        producer.kill();
        EXPECT_TRUE(memory().holds(seen, size, 1));
        memory().fill(seen, size, 3);
        EXPECT_TRUE(memory().holds(seen, size, 3));
        EXPECT_OK(umfCloseIPCHandle(seen));
        EXPECT_OK(umfxIPCTrim());
        EXPECT_EQ(try_open(pool_, unopened.handle), kArg);
    }
}

TEST_P(IpcSuite, EverySingleByteChangeOfAHandleIsRefused) {
    if (ran_in_new_process({.private_namespaces = true})) {
        return;
    }
    Peer producer;
    const Block block = producer.share(64, 1);
    for (const bool is_mapped : {false, true}) {
        for (size_t at = 0; at < block.handle.size(); ++at) {
            HandleBytes damaged = block.handle;
            const size_t step = 255 / rounds(255) + (is_mapped ? 0 : 16);
            for (size_t change = 1; change < 256; change += step) {
                damaged[at] = static_cast<unsigned char>(block.handle[at] ^ change);
                void* ptr = nullptr;
                ASSERT_EQ(open_handle(pool_, damaged, &ptr), kArg)
                    << "byte " << at << " ^ " << change;
            }
        }
        EXPECT_EQ(try_open(pool_, block.handle), kOk);
    }
    EXPECT_OK(umfxIPCTrim());
}

TEST_P(IpcSuite, OpensWithoutAPool) {
    Peer consumer;
    for (const size_t size : kSmallAndLarge) {
        Block block = share(size, 1);
        if (!provider_kind().opens_without_pool) {
            EXPECT_EQ(consumer.ask({"open_without_pool", {}, block.handle}).result, kArg);
            continue;
        }
        const size_t usable =
            pool_kind().pools_memory ? usable_size(pool_, pointer_to(block.address)) : size;
        for (const uint64_t flags : {UMFX_IPC_OPEN_DEFAULT, UMFX_IPC_OPEN_READ_ONLY}) {
            const auto [address, extent, is_writable] =
                consumer.demand({"open_without_pool", {flags}, block.handle}).numbers;
            EXPECT_EQ(extent, usable);
            EXPECT_EQ(is_writable != 0, flags == UMFX_IPC_OPEN_DEFAULT);
            EXPECT_TRUE(consumer.holds({address, size, 1}));
            consumer.close({address});
        }
        free(block);
        EXPECT_EQ(consumer.ask({"open_without_pool", {}, block.handle}).result, kArg);
    }
}

TEST_P(IpcSuite, ThreadsOpenAndCloseAtOnce) {
    Peer producer;
    const std::array<Block, 4> blocks = {producer.share(64, 1), producer.share(64, 2),
                                         producer.share(5000, 3), producer.share(300000, 4)};
    on_threads(4, [&](size_t thread) {
        for (size_t round = 0; round < 100 && !HasFailure(); ++round) {
            const Block& block = blocks.at((thread + round) % blocks.size());
            void* seen = must_open(pool_, block.handle);
            EXPECT_TRUE(seen != nullptr && memory().holds(seen, 64, block.seed));
            EXPECT_OK(umfCloseIPCHandle(seen));
            EXPECT_OK(round % 25 == thread ? umfxIPCTrim() : kOk);
        }
    });
    for (const Block& block : blocks) {
        producer.free(block);
    }
    EXPECT_OK(umfxIPCTrim());
    EXPECT_EQ(producer.pending(), 0U);
}

TEST_P(IpcSuite, AnOpenThatRacesAFreeFailsOrSeesTheRightBytes) {
    for (uint64_t seed = 0; seed < 10 + rounds(200) && !HasFailure(); ++seed) {
        const Block block = share(64, seed);
        std::atomic<bool> has_started = false;
        const std::jthread opener([&] {
            void* seen = nullptr;
            umf_result_t result = kOk;
            while ((result = open_handle(pool_, block.handle, &seen)) == kOk) {
                has_started = true;
                EXPECT_TRUE(memory().holds(seen, block.size, block.seed));
                EXPECT_OK(umfCloseIPCHandle(seen));
            }
            EXPECT_EQ(result, kArg) << umfxLastErrorText();
            has_started = true;
        });
        while (!has_started) {
            std::this_thread::yield();
        }
        free(block);
        EXPECT_OK(umfPoolFree(pool_.get(), allocate_filled(64, UINT64_MAX)));
    }
    EXPECT_OK(umfxIPCTrim());
    EXPECT_EQ(pending_blocks(pool_), 0U);
}

TEST_P(IpcSuite, CyclesLeaveBothSidesFlat) {
    Peer consumer;
    const auto cycle = [&](size_t count) {
        for (size_t index = 0; index < count && !HasFailure(); ++index) {
            const Block block = share(index % 32 == 0 ? 3 * kMiB : 64U << (index % 8), index);
            EXPECT_TRUE(consumer.reads({block}));
            free(block);
        }
    };
    cycle(64);
    const Resources own = resources_in_use();
    const Resources theirs = consumer.resources();
    cycle(64 + 32 * (rounds(320) / 32));
    const Resources slack = {2, 12, 8 * kMiB};
    EXPECT_TRUE(stayed_flat(own, resources_in_use(), slack));
    EXPECT_TRUE(stayed_flat(theirs, consumer.resources(), slack));
}

} // namespace
} // namespace umf::test
