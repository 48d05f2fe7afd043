#include "actors.hpp"

namespace umf::test {
namespace {

constexpr size_t kSize = 100 * kKiB;

umf_result_t try_import(const HandleBytes& handle) {
    void* ptr = nullptr;
    const umf_result_t result = umfxIPCOpen(handle.data(), handle.size(), 0, &ptr, nullptr);
    return result == kOk ? umfCloseIPCHandle(ptr) : result;
}

umfx::ipc_import import_text(const std::string& text) {
    const HandleBytes handle = from_text(text);
    return {handle.data(), handle.size()};
}

class EveryWay : public PairingTest {};

TEST_P(EveryWay, KeepsAFreedBlockUntilItsReceiverIsDone) {
    const std::string name = shared_name();
    play("receiver", [&](Channel& test) {
        const umfx::receiver channel(name, {0, 0, pool_.get()});
        void* handed = must_open(pool_, from_text(*test.read_line()));
        const umfx::named_block named(name, kLong, 0, pool_.get());
        const auto sent = channel.receive(kLong);
        test.write_line("open");
        test.read_line();
        EXPECT_TRUE(memory().holds(handed, kSize, 1));
        EXPECT_TRUE(memory().holds(named.data(), kSize, 2));
        EXPECT_TRUE(memory().holds(sent->data(), kSize, 3));
        EXPECT_OK(umfCloseIPCHandle(handed));
    });
    const auto filled = [&](uint64_t seed) {
        void* block = umfPoolMalloc(pool_.get(), kSize);
        memory().fill(block, kSize, seed);
        return block;
    };
    Actor receiver("receiver");
    void* block = filled(1);
    const HandleBytes handle = hand_over(block);
    EXPECT_OK(umfFree(block));
    EXPECT_EQ(stats_of(pool_.get()).unopened_hand_overs, 1U);
    umfx_named_block_t* named = nullptr;
    ASSERT_OK(umfxNamePublish(name.c_str(), block = filled(2), kSize, nullptr, 0, &named));
    EXPECT_OK(umfFree(block));
    umfx::sender channel(name);
    ASSERT_OK(umfxChannelSend(channel.get(), filled(3), kSize, nullptr, 0, UMFX_SEND_GIVE, 60000));
    receiver.tell(to_text(handle));
    ASSERT_EQ(receiver.hear(), "open");
    EXPECT_OK(umfxNameClose(named));
    EXPECT_FALSE(channel.reset());
    EXPECT_EQ(stats_of(pool_.get()).unopened_hand_overs, 0U);
    EXPECT_EQ(try_open(pool_, handle), kArg);
    for (int round = 0; round < 8; ++round) {
        EXPECT_OK(umfFree(filled(9)));
    }
    EXPECT_EQ(stats_of(pool_.get()).deferred_blocks, 3U);
    EXPECT_TRUE(receiver.ends_well());
    EXPECT_TRUE(all_comes_back(pool_.get()));
}

INSTANTIATE_TEST_SUITE_P(Sharing, EveryWay,
                         testing::ValuesIn(pairings(core_pool_kinds(), {anonymous_shared_os_kind(),
                                                                        named_shared_os_kind()})),
                         pairing_name);

TEST(HandOver, LosesNoFrameOfTheNaturalLoop) {
    constexpr uint64_t kFrames = 300;
    play("consumer", [](Channel& test) {
        for (uint64_t frame = 0; frame < kFrames; ++frame) {
            EXPECT_TRUE(has_pattern(import_text(*test.read_line()).data(), kSize, frame));
        }
    });
    Actor consumer("consumer");
    const umfx::pool pool = shared_pool();
    for (uint64_t frame = 0; frame < kFrames; ++frame) {
        consumer.tell(to_text(hand_over(patterned(pool, kSize, frame).get())));
    }
    EXPECT_TRUE(consumer.ends_well());
    EXPECT_TRUE(all_comes_back(pool.get()));
}

TEST(HandOver, EndsWithACancelOrItsPool) {
    umfx::pool pool = shared_pool();
    const umfx::hand_over cancelled(patterned(pool, kSize, 1).get());
    const HandleBytes abandoned = hand_over(patterned(pool, kSize, 2).get());
    EXPECT_EQ(stats_of(pool.get()).unopened_hand_overs, 2U);
    EXPECT_TRUE(cancelled.cancel());
    EXPECT_FALSE(cancelled.cancel());
    EXPECT_EQ(stats_of(pool.get()).deferred_blocks, 1U);
    EXPECT_EQ(try_import({cancelled.data(), cancelled.data() + cancelled.size()}), kArg);
    EXPECT_FALSE(pool.reset());
    EXPECT_EQ(try_import(abandoned), kArg);
}

TEST(HandOver, IsNotUsedUpByADamagedCopy) {
    const umfx::pool pool = shared_pool();
    const HandleBytes handle = hand_over(patterned(pool, kSize, 1).get());
    for (size_t at = 0; at < handle.size(); ++at) {
        HandleBytes damaged = handle;
        damaged[at] ^= 1;
        ASSERT_EQ(try_import(damaged), kArg) << at;
        ASSERT_EQ(try_import({handle.data(), handle.data() + at + (at == 0 ? 1 : 0)}), kArg) << at;
    }
    EXPECT_TRUE(has_pattern(umfx::ipc_import(pool, handle.data(), handle.size()).data(), kSize, 1));
    EXPECT_EQ(try_import(handle), kArg);
}

TEST(HandOver, PassesOnABlockWhoseExporterIsDead) {
    play("exporter", [](Channel& test) {
        const umfx::pool pool = shared_pool();
        const umfx::block block = patterned(pool, kSize, 1);
        test.write_line(to_text(export_handle(block.get())));
        test.read_line();
    });
    play("heir", [](Channel& test) {
        EXPECT_TRUE(has_pattern(import_text(*test.read_line()).data(), kSize, 1));
    });
    Actor exporter("exporter");
    umfx::ipc_import held = import_text(exporter.hear());
    exporter.kill();
    EXPECT_OK(umfxIPCTrim());
    const HandleBytes handle = hand_over(held.get());
    held = {};
    Actor heir("heir");
    heir.tell(to_text(handle));
    EXPECT_TRUE(heir.ends_well());
}

TEST(HandOver, PassedOnKeepsTheOwnerFromReusingOnlyWhileItCanBeOpened) {
    play("middle", [](Channel& test) {
        while (const auto line = test.read_line()) {
            test.write_line(to_text(hand_over(import_text(*line).get())));
        }
    });
    const umfx::pool pool = shared_pool();
    Actor middle("middle");
    middle.tell(to_text(hand_over(patterned(pool, kSize, 1).get())));
    const std::string first = middle.hear();
    scribble(pool, kSize);
    EXPECT_TRUE(has_pattern(import_text(first).data(), kSize, 1));
    EXPECT_TRUE(all_comes_back(pool.get()));

    middle.tell(to_text(hand_over(patterned(pool, kSize, 2).get())));
    const HandleBytes second = from_text(middle.hear());
    middle.kill();
    EXPECT_TRUE(all_comes_back(pool.get()));
    EXPECT_EQ(try_import(second), kArg);
}

TEST(Keeper, KeepsWhatWorkersHandedOverPastTheirExit) {
    play("worker", [](Channel& test) {
        const umfx::pool pool = shared_pool();
        test.write_line(to_text(hand_over(patterned(pool, kSize, 1).get())));
        test.write_line(to_text(hand_over(patterned(pool, kSize, 2).get())));
        test.read_line();
    });
    play("sibling", [](Channel& test) {
        EXPECT_TRUE(has_pattern(import_text(*test.read_line()).data(), kSize, 2));
    });
    uint64_t id = 0;
    ASSERT_OK(umfxIPCStartKeeper(&id));
    for (const bool killed : {false, true}) {
        Actor worker("worker", {{"UMF_IPC_KEEPER", std::to_string(id)}});
        const std::string first = worker.hear();
        const std::string second = worker.hear();
        killed ? worker.kill() : static_cast<void>(worker.ends_well());
        Actor sibling("sibling");
        sibling.tell(second);
        EXPECT_TRUE(sibling.ends_well());
        EXPECT_TRUE(has_pattern(import_text(first).data(), kSize, 1));
        EXPECT_EQ(try_import(from_text(first)), kArg);
    }
    EXPECT_OK(umfxIPCStopKeeper());
    EXPECT_EQ(umfxIPCStopKeeper(), kArg);
}

TEST(Keeper, KeepsAFreedBlockThatAWorkerPassedOn) {
    play("worker", [](Channel& test) {
        test.write_line(to_text(hand_over(import_text(*test.read_line()).get())));
        test.read_line();
    });
    uint64_t id = 0;
    ASSERT_OK(umfxIPCStartKeeper(&id));
    const umfx::pool pool = shared_pool();
    for (const bool killed : {false, true}) {
        Actor worker("worker", {{"UMF_IPC_KEEPER", std::to_string(id)}});
        worker.tell(to_text(hand_over(patterned(pool, kSize, 1).get())));
        const std::string back = worker.hear();
        killed ? worker.kill() : static_cast<void>(worker.ends_well());
        EXPECT_OK(umfPoolTrimMemory(pool.get(), 0));
        const umfx::block other = patterned(pool, kSize, 2);
        EXPECT_TRUE(has_pattern(import_text(back).data(), kSize, 1));
        EXPECT_TRUE(all_comes_back(pool.get()));
    }
    EXPECT_OK(umfxIPCStopKeeper());
}

TEST(WillFill, KeepsContentsAndChecksItsRange) {
    const umfx::pool pool = shared_pool();
    const umfx::block block = patterned(pool, 8 * kMiB, 1);
    EXPECT_OK(umfxWillFill(block.get(), block.size()));
    EXPECT_TRUE(has_pattern(block.get(), block.size(), 1));
    EXPECT_EQ(umfxWillFill(block.get(), kGiB), kArg);
    int local = 0;
    EXPECT_EQ(umfxWillFill(&local, sizeof local), kArg);
}

} // namespace
} // namespace umf::test
