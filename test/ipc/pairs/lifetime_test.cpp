// What becomes of blocks and handles when their processes free, fork, end or die.
#include "pair.hpp"

namespace umf::test {
namespace {

constexpr std::array<size_t, 2> kSmallAndLarge = {64, 3 * kMiB};

class Lifetime : public PairTest {};

TEST_P(Lifetime, AFreedBlocksHandleFailsInOldAndNewConsumers) {
    Worker exporter = new_exporter();
    Worker regular = new_consumer();
    for (const size_t size : kSmallAndLarge) {
        const Block neighbour = regular.open(exporter.share(size, 1));
        const Block block = exporter.share(size, 2);
        EXPECT_TRUE(regular.reads({block}));
        exporter.free(block);
        const Block successor = exporter.share(size, 3);
        EXPECT_TRUE(regular.refuses(block));
        EXPECT_TRUE(new_consumer().refuses(block));
        EXPECT_TRUE(regular.reads({successor}));
        EXPECT_TRUE(regular.holds(neighbour));
    }
}

TEST_P(Lifetime, AKilledHoldersBlockIsReleased) {
    Worker exporter = new_exporter();
    for (const size_t size : kSmallAndLarge) {
        Worker holder = new_consumer();
        const Block block = exporter.share(size, 1);
        const Block seen = holder.open(block);
        exporter.free(block);
        exporter.churn(size);
        EXPECT_TRUE(holder.holds(seen));
        EXPECT_EQ(exporter.pending(), 1U);
        holder.kill();
        EXPECT_TRUE(is_released_soon(exporter));
    }
}

TEST_P(Lifetime, ANewConsumerInheritsNoHoldOfAKilledOne) {
    Worker exporter = new_exporter();
    const Block block = exporter.share(64, 1);
    Worker killed = new_consumer();
    killed.open(block);
    killed.kill();
    Worker next = new_consumer();
    const Block seen = next.open(exporter.share(64, 2));
    exporter.free(block);
    EXPECT_TRUE(is_released_soon(exporter));
    EXPECT_TRUE(next.holds(seen));
}

TEST_P(Lifetime, OpenBlocksOutliveTheirExporterHoweverItEnds) {
    Worker consumer = new_consumer();
    for (const std::string_view ending : kEndings) {
        SCOPED_TRACE(ending);
        Worker exporter = new_exporter();
        const Block unopened = exporter.share(64, 3);
        std::array<Block, 2> seen = {consumer.open(exporter.share(64, 1)),
                                     consumer.open(exporter.share(3 * kMiB, 2))};
        end_exporter(exporter, ending);
        EXPECT_TRUE(consumer.refuses(unopened));
        EXPECT_TRUE(new_consumer().refuses(unopened));
        for (Block& block : seen) {
            expect_usable_and_close(consumer, block);
        }
    }
}

TEST_P(Lifetime, AnExecCountsAsAnEnd) {
    Worker exporter = new_exporter();
    Worker holder = new_consumer();
    const Block block = exporter.share(64, 1);
    holder.open(block);
    exporter.free(block);
    holder.demand({"exec"});
    EXPECT_TRUE(is_released_soon(exporter));
    holder.kill();

    Worker regular = new_consumer();
    const Block orphan = exporter.share(64, 2);
    EXPECT_TRUE(regular.reads({orphan}));
    exporter.demand({"exec"});
    EXPECT_TRUE(regular.refuses(orphan));
    EXPECT_TRUE(new_consumer().refuses(orphan));
    exporter.kill();
}

TEST_P(Lifetime, AConsumerOfManyDeadExportersStaysFlat) {
    Worker consumer = new_consumer();
    Resources early;
    for (uint64_t round = 0; round < 20 + rounds(40); ++round) {
        Worker exporter = new_exporter();
        EXPECT_TRUE(consumer.reads({exporter.share(64, round)}));
        exporter.kill();
        early = round == 4 ? consumer.resources() : early;
    }
    EXPECT_TRUE(stayed_flat(early, consumer.resources(), {8, 16, kMiB}));
}

TEST_P(Lifetime, AnExporterToManyDeadConsumersStaysFlat) {
    Worker exporter = new_exporter();
    Resources early;
    for (uint64_t round = 0; round < 20 + rounds(40); ++round) {
        Worker consumer = new_consumer();
        const Block block = exporter.share(64 * kKiB, round);
        consumer.open(block);
        exporter.free(block);
        consumer.kill();
        early = round == 4 ? exporter.resources() : early;
    }
    EXPECT_TRUE(is_released_soon(exporter));
    EXPECT_TRUE(stayed_flat(early, exporter.resources(), {0, 8, 4 * kMiB}));
}

UMF_FOR_EVERY_PAIRING(Lifetime);
UMF_FOR_STORAGE(Lifetime);

class Successor : public PairTest {};

TEST_P(Successor, WithTheSameProcessIdAndNameAnswersForNoOldHandle) {
    if (!is_isolated()) {
        GTEST_SKIP() << "choosing a process id needs a private PID namespace";
    }
    for (const size_t size : kSmallAndLarge) {
        Worker regular = new_consumer();
        Worker newcomer = new_consumer();
        Worker filtered = new_consumer();
        filtered.refuse_pidfd();
        Worker first = new_exporter();
        const Block old = first.share(size, 1);
        const Block seen = regular.open(old);
        first.kill();
        Worker second = new_exporter(0, first.id());
        if (second.id() != first.id()) {
            GTEST_SKIP() << "this system does not let a test choose a process id";
        }
        const Block fresh = second.share(size, 2);
        for (Worker* consumer : {&regular, &newcomer, &filtered}) {
            EXPECT_TRUE(consumer->refuses(old));
            EXPECT_TRUE(consumer->reads({fresh}));
            EXPECT_TRUE(consumer->refuses(old));
        }
        EXPECT_TRUE(regular.holds(seen));
    }
}

UMF_FOR_EVERY_PAIRING(Successor);

class Forks : public PairTest {};

TEST_P(Forks, AnExportersChildLeavesItsParentsExportsAlone) {
    Worker exporter = new_exporter();
    Worker consumer = new_consumer();
    Worker latecomer = new_consumer();
    latecomer.refuse_pidfd();
    const Block block = exporter.share(3 * kMiB, 1);
    const Block seen = consumer.open(block);
    exporter.enter_child();
    exporter.ask({"free", {block.address}});
    exporter.destroy_pool_and_provider();
    exporter.leave_child();
    EXPECT_TRUE(consumer.holds(seen));
    EXPECT_TRUE(latecomer.reads({block}));
    expect_full_service(exporter, consumer);
}

TEST_P(Forks, AConsumersChildLeavesItsParentsHoldsAlone) {
    Worker exporter = new_exporter();
    Worker consumer = new_consumer();
    const Block block = exporter.share(64, 1);
    const Block seen = consumer.open(block);
    consumer.enter_child();
    EXPECT_TRUE(consumer.holds(seen));
    consumer.close(seen);
    EXPECT_TRUE(consumer.reads({block}));
    consumer.leave_child();
    exporter.free(block);
    exporter.churn(64);
    EXPECT_EQ(exporter.pending(), 1U);
    EXPECT_TRUE(consumer.holds(seen));
}

TEST_P(Forks, ALivingChildDoesNotKeepItsDeadParentAlive) {
    Worker exporter = new_exporter();
    Worker holder = new_consumer();
    const Block block = exporter.share(64, 1);
    EXPECT_TRUE(holder.reads({block}));
    holder.demand({"leave_idle_child"});
    holder.open(block);
    exporter.free(block);
    holder.kill();
    EXPECT_TRUE(is_released_soon(exporter));

    Worker regular = new_consumer();
    const Block orphan = exporter.share(64, 2);
    EXPECT_TRUE(regular.reads({orphan}));
    exporter.demand({"leave_idle_child"});
    exporter.kill();
    EXPECT_TRUE(regular.refuses(orphan));
    EXPECT_TRUE(new_consumer().refuses(orphan));
    Worker takes_the_name = new_exporter();
    EXPECT_TRUE(regular.reads({takes_the_name.share(64, 3)}));
}

TEST_P(Forks, ServiceGoesOnWhileBothSidesKeepForking) {
    Worker exporter = new_exporter();
    Worker consumer = new_consumer();
    consumer.refuse_pidfd();
    exporter.demand({"keep_forking"});
    consumer.demand({"keep_forking"});
    for (uint64_t round = 0; round < 12 + rounds(24) && !HasFailure(); ++round) {
        const Block block = exporter.share(size_t{64} << (round % 12), round);
        const Block seen = consumer.open(block);
        exporter.free(block);
        exporter.churn(block.size);
        EXPECT_TRUE(consumer.holds(seen));
        consumer.close(seen);
        consumer.trim_imports();
    }
    EXPECT_TRUE(is_released_soon(exporter));
}

UMF_FOR_EVERY_PAIRING(Forks);
UMF_FOR_STORAGE(Forks);

class Crowd : public PairTest {};

TEST_P(Crowd, ABlockWaitsForTheLastOfManyHolders) {
    Worker exporter = new_exporter();
    const Block block = exporter.share(64, 1);
    const size_t descriptors = exporter.resources().descriptors;
    std::vector<std::pair<std::unique_ptr<Worker>, Block>> holders(kSanitized ? 70 : 300);
    for (size_t index = 0; index < holders.size(); ++index) {
        auto& [holder, seen] = holders[index];
        holder.reset(new Worker(new_consumer())); // NOLINT(modernize-make-unique)
        if (index % 3 == 0) {
            holder->refuse_pidfd();
        }
        seen = holder->open(block);
    }
    EXPECT_LE(exporter.resources().descriptors, descriptors + 2);
    exporter.free(block);
    for (size_t index = 0; index < holders.size(); ++index) {
        auto& [holder, seen] = holders[index];
        exporter.churn(64);
        ASSERT_EQ(exporter.pending(), 1U) << index;
        ASSERT_TRUE(holder->holds(seen)) << index;
        index % 2 == 0 ? holder->kill() : holder->close(seen);
    }
    EXPECT_TRUE(is_released_soon(exporter));
}

UMF_FOR_THE_DISJOINT_POOL(Crowd);

} // namespace
} // namespace umf::test
