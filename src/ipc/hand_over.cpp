#include "ipc/hand_over.hpp"

#include "ipc/blob.hpp"
#include "ipc/chores.hpp"
#include "ipc/exporter_link.hpp"
#include "ipc/fork_holds.hpp"
#include "ipc/keeper.hpp"
#include "ipc/pool_exports.hpp"

namespace umf::ipc {
namespace {

// The giver's record. A block of ours has it as a loan; one that we pass on, a hold of its own.
struct HandOver final : Loan, metadata::Object {
    HandOver() : Loan(true) {}
    using Loan::leave_pool;

    bool outstanding() override { return table == nullptr || table->is_open(ticket); }

    SharedTable* table = nullptr;
    table::Ticket ticket;
    bool has_keeper = false;
    KeptObjects objects;
    ExtraHold hold;
    EscrowHold escrow;
    HashKey key;
    HandOver* next_in_bucket = nullptr;
    Link<HandOver> link;
};

using HandOverList = List<HandOver, &HandOver::link>;

// Declare it before taking the lock.
struct Finished : HandOverList {
    ~Finished() {
        while (HandOver* record = pop_front()) {
            delete record;
        }
    }
};

class HandOvers final : public Chore {
public:
    umf_result_t add(Owned<HandOver>& made, HandOverHeader& header) {
        Finished finished;
        const Lock lock(exports_mutex);
        // More go than come, so those that were opened don't pile up.
        look_at(own_, 2, finished);
        look_at(passed_on_, 2, finished);
        UMF_TRY(export_table().refresh());
        SharedTable& table = export_table().present();
        UMF_TRY(table.issue_ticket().store(&header.ticket));
        header.giver = table.route();
        HandOver& record = *made.release();
        record.table = &table;
        record.ticket = header.ticket;
        record.has_keeper = header.keeper != 0;
        record.key = key_for(header);
        by_ticket_.insert(record);
        list_of(record).push_back(record);
        ++count_;
        export_table().begin_serving();
        return kOk;
    }

    bool cancel(const HandOverHeader& header) {
        Finished finished;
        const Lock lock(exports_mutex);
        HandOver* record = by_ticket_.find(key_for(header));
        return record != nullptr && conclude(*record, finished);
    }

    void end_with(PoolExports& exports) {
        Finished finished;
        const Lock lock(exports_mutex);
        // This also has a forked child forget its parent's.
        exports.first_from(0);
        for (Loan& loan : exports.hand_overs) {
            auto& record = static_cast<HandOver&>(loan);
            if (record.has_keeper || record.table == nullptr) {
                record.leave_pool();
            } else {
                conclude(record, finished);
            }
        }
    }

    bool tend() override {
        constexpr size_t kMostAtOnce = 4096;
        const bool has_escrows = drop_idle_escrows();
        Finished finished;
        const Lock lock(exports_mutex);
        look_at(own_, std::min(count_, kMostAtOnce), finished);
        look_at(passed_on_, std::min(count_, kMostAtOnce), finished);
        return count_ != 0 || has_escrows;
    }

    // The tickets and the table are the parent's.
    void forget_parents() UMF_UNCHECKED_LOCKS {
        const Finished finished{std::exchange(passed_on_, {})};
        own_ = {};
        by_ticket_ = {};
        count_ = 0;
    }

private:
    static HashKey key_for(const HandOverHeader& header) {
        return {header.giver.secret, header.ticket.serial};
    }

    HandOverList& list_of(const HandOver& record) UMF_REQUIRES(exports_mutex) {
        return record.hold.exporter != nullptr ? passed_on_ : own_;
    }

    void look_at(HandOverList& list, size_t most, Finished& finished) UMF_REQUIRES(exports_mutex) {
        for (; most != 0 && !list.empty(); --most) {
            if (list.first()->outstanding()) {
                list.push_back(*list.pop_front());
            } else {
                conclude(*list.first(), finished);
            }
        }
    }

    // True if it had not been opened.
    bool conclude(HandOver& record, Finished& finished) UMF_REQUIRES(exports_mutex) {
        const bool was_open = record.table->withdraw(record.ticket);
        record.end();
        by_ticket_.remove(record);
        list_of(record).remove(record);
        --count_;
        finished.push_back(record);
        export_table().end_serving();
        return was_open;
    }

    HashTable<HandOver> by_ticket_ UMF_GUARDED_BY(exports_mutex);
    HandOverList own_ UMF_GUARDED_BY(exports_mutex);
    HandOverList passed_on_ UMF_GUARDED_BY(exports_mutex);
    size_t count_ UMF_GUARDED_BY(exports_mutex) = 0;
};

constinit Immortal<HandOvers> hand_overs;
// Holds end only after the importer's own handler, which is registered before any is taken.
constinit ForkHandler fork_handler{.in_child = [] { hand_overs->forget_parents(); }};

Result<HandOverHeader> read_header(const void* bytes, size_t available) {
    HandOverHeader header;
    if (!is_hand_over(bytes, available)) {
        return fail(kInvalidArgument, "this is no handle from umfxIPCHandOver, or it is cut off");
    }
    std::memcpy(&header, bytes, sizeof header);
    if (header.header_checksum != header.expected_checksum() ||
        header.version != HandleHeader::kVersion || header.length > HandleHeader::kLongestHandle ||
        header.length < 2 * sizeof header || header.ticket.serial == 0 ||
        header.ticket.word >= table::kSlots ||
        header.relay_count > (header.length - 2 * sizeof header) / sizeof(Relay)) {
        return fail(kInvalidArgument, "the IPC handle is damaged, or of another release; send all "
                                      "of its bytes unchanged");
    }
    if (available < header.length) {
        return fail(kInvalidArgument, "the IPC handle is cut off: %zu bytes of %u", available,
                    header.length);
    }
    return header;
}

// Leaves `made` empty once the record has its ticket.
Result<NewHandle> issue(const void* pointer, Owned<HandOver>& made, HandOverHeader& header) {
    HandOver& record = *made;
    auto source = find_source(pointer, &record);
    UMF_TRY(source);
    if (source->owner == nullptr) {
        UMF_TRY(record.hold.take(pointer));
        UMF_TRY(source->keep_objects(Keep::AsTheExporter).store(&record.objects));
        UMF_TRY(provide_table());
    }
    const size_t relays_size = record.objects.size() * sizeof(Relay);
    auto handle = new_handle(sizeof header + relays_size + source->header.length);
    UMF_TRY(handle);
    std::unique_ptr<void, void (*)(void*)> bytes(handle->bytes, delete_handle);
    char* body = static_cast<char*>(handle->bytes) + sizeof header;
    UMF_TRY(write_relays(record.objects, body));
    source->write_handle(body + relays_size);
    header.length = static_cast<uint32_t>(handle->size);
    header.relay_count = record.objects.size();
    header.giver_owns = source->owner != nullptr ? 1 : 0;
    header.keeper = keeper_in_use();
    if (header.keeper != 0 && source->owner == nullptr) {
        UMF_TRY(record.escrow.take(*source, record.objects[0].handle()));
    }
    header.body_checksum = checksum(body, handle->size - sizeof header);
    UMF_TRY(hand_overs->add(made, header));
    UMF_TRY(serve_exports());
    UMF_TRY(header.keeper != 0 ? send_to_keeper(*source, header.giver, record.escrow) : kOk);
    // Without the thread, later hand-overs clear up after earlier ones.
    if (threads_are_allowed()) {
        UMF_TRY(add_chore(*hand_overs));
        if (source->owner == nullptr) {
            hurry_chores();
        }
    }
    header.header_checksum = header.expected_checksum();
    std::memcpy(bytes.release(), &header, sizeof header);
    return handle;
}

// Nobody hands a dead exporter's memory out again, but for a device's next owner.
bool outlives_exporter(const ParsedHandle& handle) {
    const auto blob = recognise_blob(handle.blob, handle.header.blob_size());
    return blob && blob->kind != BlobKind::DevDax;
}

} // namespace

Result<NewHandle> hand_over(const void* pointer) {
    prepare_imports_for_fork();
    on_fork(fork_handler);
    auto made = make<HandOver>();
    UMF_TRY(made);
    HandOverHeader header;
    auto handle = issue(pointer, *made, header);
    if (*made) {
        const Lock lock(exports_mutex);
        (*made)->end();
    } else if (!handle) {
        hand_overs->cancel(header);
    }
    return handle;
}

umf_result_t cancel_hand_over(const void* bytes, size_t available) {
    auto header = read_header(bytes, available);
    UMF_TRY(header);
    if (!is_this_process(header->giver)) {
        return fail(kInvalidArgument, "only the process that made a hand-over can cancel it; "
                                      "others open and close it");
    }
    return hand_overs->cancel(*header)
               ? kOk
               : fail(kInvalidArgument, "the hand-over has been opened or cancelled already");
}

Result<Range> open_hand_over(Opener opener, const void* bytes, size_t available) {
    auto header = read_header(bytes, available);
    UMF_TRY(header);
    const char* body = static_cast<const char*>(bytes) + sizeof(HandOverHeader);
    const size_t body_size = header->length - sizeof(HandOverHeader);
    if (checksum(body, body_size) != header->body_checksum) {
        return fail(kInvalidArgument, "the IPC handle is damaged; send all of its bytes unchanged");
    }
    const size_t relays_size = header->relay_count * sizeof(Relay);
    ParsedHandle handle;
    UMF_TRY(handle.parse(body + relays_size, body_size - relays_size));
    bool in_escrow = false;
    const auto redeem = [&](ExporterLink& exporter, ExporterLink& giver) {
        UMF_TRY(giver.reach(header->ticket));
        // A giver that is alive here had its hold when ours was in place.
        if (!in_escrow && giver.exporter_state() != os::LifeSign::Alive &&
            (header->giver_owns == 0 || !outlives_exporter(handle)) &&
            !exporter.shows_live(handle.header.block_slot, handle.header.block_generation)) {
            return fail(kInvalidArgument, "process %u exited before its hand-over was opened",
                        header->giver.process);
        }
        return giver.view().redeem(header->ticket)
                   ? kOk
                   : fail(kInvalidArgument, "the hand-over was opened already, was cancelled, or "
                                            "ended with its pool; each opens once");
    };
    const auto open = [&](Voucher voucher) -> Result<Range> {
        auto relayed = follow_relays({body, relays_size});
        UMF_TRY(relayed);
        return open_vouched(opener, handle, header->giver, voucher);
    };
    auto block = open(redeem);
    KeptObjects from_keeper;
    if (block.code() == kInvalidArgument && header->keeper != 0) {
        const ErrorText cause(last_error_text());
        if (fetch_from_keeper(header->keeper, header->giver).store(&from_keeper) != kOk ||
            from_keeper.empty()) {
            return fail(kInvalidArgument, "%s", cause.c_str());
        }
        block = open(redeem);
        // A keeper that still has the giver's deposit once our hold is in place had its token too.
        if (block.code() == kInvalidArgument && header->giver_owns == 0) {
            auto held =
                open([](ExporterLink& /*exporter*/, ExporterLink& /*giver*/) { return kOk; });
            UMF_TRY(held);
            auto still_kept = fetch_from_keeper(header->keeper, header->giver);
            in_escrow = still_kept && !still_kept->empty();
            block = open(redeem);
            report_cleanup(close_block(held->pointer()));
        }
    }
    if (block && !is_host_blob({handle.blob, handle.header.blob_size()})) {
        keep_for_passing_on(block->pointer());
    }
    return block;
}

void end_sharing_of(Pool& pool) {
    for (Pool* part : pool.parts()) {
        report_cleanup(set_holds_at_fork(*part, false));
        if (Exports* exports = part->block_keeper().regions().exports) {
            hand_overs->end_with(static_cast<PoolExports&>(*exports));
        }
    }
}

} // namespace umf::ipc
