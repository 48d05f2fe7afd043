#include "core/call_context.hpp"
#include "ipc/export_table.hpp"
#include "ipc/exporter_link.hpp"
#include "support/process.hpp"

#include <gtest/gtest.h>

#include <vector>

namespace umf::ipc {
namespace {

class ExportTableTest : public testing::Test {
protected:
    Owned<ExporterLink> new_link() {
        return std::move(*ExporterLink::create(
            table_->route(), std::move(*PeerObject::of(table_->route())), loan_.handle()));
    }

    umf_result_t hold(ExporterLink& link, ExportTable::Entry entry) {
        return link.hold(loan_.handle(), entry.slot, entry.generation);
    }

    Owned<ExportTable> table_ = std::move(*ExportTable::create());
    PeerObject object_ = std::move(*PeerObject::of(table_->route()));
    PeerObject::Loan loan_ = std::move(*object_.borrow());
};

TEST_F(ExportTableTest, OnlyTheEndOfAHoldOnARevokedSlotCountsAsARelease) {
    const Owned<ExporterLink> link = new_link();
    const ExportTable::Entry entry = *table_->add();
    ASSERT_EQ(hold(*link, entry), kOk);
    const uint64_t before = table_->release_count();
    link->let_go(entry.slot);
    ASSERT_TRUE(link->try_hold(entry.slot, entry.generation));
    table_->revoke(entry.slot, false);
    EXPECT_TRUE(table_->held(entry.slot));
    EXPECT_EQ(table_->release_count(), before);
    link->let_go(entry.slot);
    EXPECT_NE(table_->release_count(), before);
    EXPECT_FALSE(table_->held(entry.slot));
}

TEST_F(ExportTableTest, HoldsAndRevocationsSurviveEveryGrowth) {
    const std::array<Owned<ExporterLink>, 2> links = {new_link(), new_link()};
    std::vector<ExportTable::Entry> entries;
    for (size_t index = 0; index < 5000; ++index) {
        entries.push_back(*table_->add());
        ASSERT_TRUE(index % 3 == 0 || hold(*links[index % 2], entries.back()) == kOk);
    }
    for (size_t index = 0; index < entries.size(); ++index) {
        const auto [slot, generation] = entries[index];
        ASSERT_TRUE(links[0]->is_live(slot, generation));
        table_->revoke(slot, false);
        ASSERT_EQ(hold(*links[1], entries[index]), kInvalidArgument);
        ASSERT_EQ(table_->held(slot), index % 3 != 0) << index;
    }
}

TEST_F(ExportTableTest, TheRecordsOfConsumersThatLeftAreUsedAgain) {
    const ExportTable::Entry entry = *table_->add();
    for (int round = 0; round < 100; ++round) {
        ASSERT_EQ(hold(*new_link(), entry), kOk);
    }
    EXPECT_FALSE(table_->held(entry.slot));
    TableView view;
    ASSERT_EQ(view.reach(loan_.handle(), TableView::kHeader), kOk);
    EXPECT_LE(view.header().lines_used * table::kLineSize, table::kSmallestSize);
}

TEST_F(ExportTableTest, OnlyAGlanceMayTakeAMomentToSeeThatAHolderHasLeft) {
    const ExportTable::Entry entry = *table_->add();
    const auto held_at_a_glance = [&] {
        const ContextField<&CallContext::glancing> glancing(true);
        return table_->held(entry.slot);
    };
    for (const bool glances : {false, true}) {
        Owned<ExporterLink> link = new_link();
        ASSERT_EQ(hold(*link, entry), kOk);
        EXPECT_TRUE(held_at_a_glance());
        link.reset();
        EXPECT_TRUE(glances ? test::eventually([&] { return !held_at_a_glance(); })
                            : !table_->held(entry.slot));
    }
}

TEST_F(ExportTableTest, ADamagedListOfHoldersOnlyDelaysFrees) {
    const Owned<ExporterLink> link = new_link();
    const ExportTable::Entry unheld = *table_->add();
    ASSERT_EQ(hold(*link, *table_->add()), kOk);
    TableView view;
    ASSERT_EQ(view.reach(loan_.handle(), TableView::kHeader), kOk);
    const uint32_t first = view.header().first_holder;
    for (const uint32_t next : {first, UINT32_MAX}) {
        view.holder(first).next = next;
        EXPECT_TRUE(table_->held(unheld.slot));
    }
    view.holder(first).next = 0;
    EXPECT_FALSE(table_->held(unheld.slot));
}

} // namespace
} // namespace umf::ipc
