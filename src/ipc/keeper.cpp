#include "ipc/keeper.hpp"

#include "ipc/board.hpp"
#include "ipc/chores.hpp"
#include "ipc/notes.hpp"
#include "ipc/pool_exports.hpp"
#include "utils/os/handle_service.hpp"
#include "utils/os/thread.hpp"
#include "utils/setting_text.hpp"

#include <charconv>

namespace umf::ipc {
namespace {

// Only the keeper writes it, but for `asked`.
struct KeeperBoard {
    static constexpr uint32_t kMostEntries = 16384;

    struct Entry {
        // The secret of the giver's table.
        uint64_t giver;
        Relay relay;
    };

    uint64_t key;
    os::MailAddress mailbox;
    // A reader raises the first, and waits until the keeper has read its mail and matched it.
    std::atomic<uint32_t> asked;
    std::atomic<uint32_t> answered;
    // Odd while the entries change.
    std::atomic<uint32_t> version;
    std::atomic<uint32_t> count;
    Entry entries[kMostEntries];
};

Result<bool> join_board(Board& board, uint64_t id, bool create) {
    Deadline deadline(os::kPeerTimeoutMs);
    return board.join({.kind = Board::Kind::Keeper,
                       .name = {reinterpret_cast<const char*>(&id), sizeof id},
                       .size = round_up(sizeof(KeeperBoard), os::page_size()),
                       .create = create},
                      deadline);
}

class Keeper final : public Chore, public metadata::Object {
public:
    umf_result_t start() {
        UMF_TRY(os::random_word().store(&id));
        id |= 1;
        UMF_TRY(join_board(board_, id, true));
        return mailbox_.open(id).store(&board_.as<KeeperBoard>().mailbox);
    }

    bool tend() override {
        bool relays = false;
        {
            const Lock lock(mutex_);
            auto& board = board_.as<KeeperBoard>();
            const uint32_t asked = board.asked;
            changed_ = asked != board.answered;
            report_cleanup(read_notes(mailbox_, [&](const Note& note) UMF_UNCHECKED_LOCKS {
                report_cleanup(take(note));
            }));
            for (size_t index = deposits_.size(); index-- != 0;) {
                if (is_over(deposits_[index])) {
                    deposits_.erase(&deposits_[index]);
                    changed_ = true;
                }
            }
            if (changed_) {
                list(board);
            }
            relays = changed_ && !deposits_.empty();
            pending_answer_ = asked;
        }
        report_cleanup(relays ? serve_exports() : kOk);
        const Lock lock(mutex_);
        board_.as<KeeperBoard>().answered = pending_answer_;
        return true;
    }

    // A child must not keep the memory in being.
    void drop_in_child() UMF_UNCHECKED_LOCKS { deposits_.clear(); }

    uint64_t id = 0;
    size_t starts = 1;

private:
    struct Token : metadata::Object {
        uint64_t exporter = 0;
        os::UninheritedHandle handle;
    };

    // What one giver sent while its count of hand-overs stayed above 0.
    struct Deposit {
        uint64_t giver = 0;
        uint32_t era = 0;
        KeptObjects objects;
        // Of the first object, which is the giver's table.
        TableView table;
        Vector<Owned<Token>> tokens;
        // Such a deposit is not listed, since a reader would rely on the token's holds.
        bool lacks_token = false;
    };

    // It replaces an earlier one for that exporter, which has no holds left.
    static umf_result_t take_token(const Note& note, Deposit& deposit) {
        auto made = make<Token>();
        UMF_TRY(made);
        if (note.attached.size() != 1 || note.body.size() != sizeof(uint64_t)) {
            return fail(kOutOfResources, "the keeper is out of descriptors; raise ulimit -n");
        }
        Token& token = **made;
        std::memcpy(&token.exporter, note.body.data(), sizeof token.exporter);
        token.handle.reset(std::move(note.attached[0]));
        for (Owned<Token>& known : deposit.tokens) {
            if (known->exporter == token.exporter) {
                known = std::move(*made);
                return kOk;
            }
        }
        return deposit.tokens.push_back(std::move(*made));
    }

    umf_result_t take(const Note& note) UMF_REQUIRES(mutex_) {
        KeptObjects objects;
        const bool is_token = note.header.kind == NoteHeader::Kind::Token;
        UMF_TRY(is_token ? kOk : note.keep_objects(objects));
        Deposit* deposit = std::find_if(deposits_.begin(), deposits_.end(), [&](Deposit& known) {
            return known.giver == note.header.from && known.era == note.header.serial;
        });
        if (is_token && deposit != deposits_.end()) {
            const umf_result_t result = take_token(note, *deposit);
            deposit->lacks_token |= result != kOk;
            changed_ |= result != kOk;
            return result;
        }
        if (is_token) {
            // Its era is over, or its objects were lost. Later ones must not stand for it.
            lost_token_ = {note.header.from, note.header.serial};
            return kOk;
        }
        if (deposit == deposits_.end()) {
            Deposit fresh{note.header.from, static_cast<uint32_t>(note.header.serial), {}, {}};
            if (objects.empty() || objects[0].route().secret != fresh.giver) {
                return fail(kOutOfResources, "the keeper is out of descriptors; raise ulimit -n");
            }
            UMF_TRY(fresh.table.reach(objects[0].handle(), TableView::kHeader));
            UMF_TRY(deposits_.push_back(std::move(fresh)));
            deposit = &deposits_.back();
            deposit->lacks_token = lost_token_ == HashKey{note.header.from, note.header.serial};
        }
        for (PeerObject::Kept& object : objects) {
            if (std::none_of(deposit->objects.begin(), deposit->objects.end(),
                             [&](auto& known) { return &known.route() == &object.route(); })) {
                UMF_TRY(deposit->objects.push_back(std::move(object)));
                changed_ = true;
            }
        }
        return kOk;
    }

    static bool is_over(const Deposit& deposit) {
        uint64_t idle = uint64_t{deposit.era} << 32;
        return deposit.table.header().hand_overs.compare_exchange_strong(
                   idle, idle + (uint64_t{1} << 32)) ||
               idle >> 32 != deposit.era;
    }

    void list(KeeperBoard& board) UMF_REQUIRES(mutex_) {
        board.version = ++version_;
        uint32_t count = 0;
        for (const Deposit& deposit : deposits_) {
            for (const PeerObject::Kept& object : deposit.objects) {
                if (auto copy = object.relay();
                    copy && !deposit.lacks_token && count < KeeperBoard::kMostEntries) {
                    board.entries[count++] = {deposit.giver, {object.route(), *copy}};
                }
            }
        }
        board.count = count;
        board.version = ++version_;
    }

    Board board_;
    Mutex mutex_;
    os::Mailbox mailbox_;
    Vector<Deposit> deposits_ UMF_GUARDED_BY(mutex_);
    HashKey lost_token_ UMF_GUARDED_BY(mutex_);
    bool changed_ UMF_GUARDED_BY(mutex_) = false;
    uint32_t version_ UMF_GUARDED_BY(mutex_) = 0;
    uint32_t pending_answer_ UMF_GUARDED_BY(mutex_) = 0;
};

// The giver's side.
struct Client : metadata::Object {
    uint64_t keeper = 0;
    bool gone = false;
    Courier courier;
    // The windows that were sent in this era of this table.
    HashKey era;
    Vector<HashKey> windows;
};

constinit Mutex mutex;
constinit Keeper* own_keeper UMF_GUARDED_BY(mutex) = nullptr;
constinit Immortal<Owned<Client>> client UMF_GUARDED_BY(mutex);
constinit std::optional<uint64_t> chosen_keeper UMF_GUARDED_BY(mutex);

void adopt_parents_keeper() UMF_UNCHECKED_LOCKS {
    client->reset();
    if (Keeper* parents = std::exchange(own_keeper, nullptr)) {
        chosen_keeper = parents->id;
        parents->drop_in_child();
    }
}

constinit ForkHandler fork_handler{.in_child = adopt_parents_keeper};

Result<Owned<Client>> meet_keeper(uint64_t id) {
    auto made = make<Client>();
    UMF_TRY(made);
    Board board;
    auto found = join_board(board, id, false);
    UMF_TRY(found);
    (*made)->keeper = id;
    (*made)->gone = !*found;
    if (*found) {
        (*made)->courier.to = board.as<KeeperBoard>().mailbox;
    }
    return made;
}

Result<Posted> post_window(Client& to, const Source& source, const Route& giver, uint64_t era) {
    KeptObjects table;
    auto kept = PeerObject::keep(giver, [&] { return fetch(giver); });
    UMF_TRY(kept);
    UMF_TRY(table.push_back(std::move(*kept)));
    auto objects = source.keep_objects(Keep::AsTheExporter);
    UMF_TRY(objects);
    for (PeerObject::Kept& object : *objects) {
        UMF_TRY(table.push_back(std::move(object)));
    }
    return to.courier.post_objects({.from = giver.secret, .serial = era}, table);
}

} // namespace

Result<uint64_t> start_keeper() {
    on_fork(fork_handler);
    auto made = make<Keeper>();
    UMF_TRY(made);
    Keeper& keeper = **made;
    UMF_TRY(keeper.start());
    const umf_result_t added = add_chore(keeper);
    Result<uint64_t> id = added;
    if (const Lock lock(mutex); added == kOk && own_keeper == nullptr) {
        own_keeper = made->release();
        return keeper.id;
    } else if (added == kOk) {
        ++own_keeper->starts;
        id = own_keeper->id;
    }
    remove_chore(keeper);
    return id;
}

umf_result_t stop_keeper() {
    Owned<Keeper> stopped;
    {
        const Lock lock(mutex);
        if (own_keeper == nullptr) {
            return fail(kInvalidArgument, "this process is no keeper");
        }
        if (--own_keeper->starts != 0) {
            return kOk;
        }
        stopped.reset(std::exchange(own_keeper, nullptr));
    }
    remove_chore(*stopped);
    return kOk;
}

void use_keeper(uint64_t id) {
    const Lock lock(mutex);
    chosen_keeper = id;
}

uint64_t keeper_in_use() {
    const Lock lock(mutex);
    if (!chosen_keeper) {
        const std::string_view text = environment_setting("UMF_IPC_KEEPER");
        uint64_t id = 0;
        const char* end = text.data() + text.size();
        chosen_keeper = std::from_chars(text.data(), end, id).ptr == end ? id : 0;
    }
    return own_keeper != nullptr && own_keeper->id == *chosen_keeper ? 0 : *chosen_keeper;
}

umf_result_t send_to_keeper(const Source& source, const Route& giver, const EscrowHold& escrow) {
    on_fork(fork_handler);
    const uint64_t id = keeper_in_use();
    uint64_t era = 0;
    {
        const Lock lock(exports_mutex);
        era = export_table().present().header().hand_overs >> 32;
    }
    const HashKey window{source.header.table.secret, source.header.window_generation};
    Deadline deadline(os::kPeerTimeoutMs);
    const Lock lock(mutex);
    for (Backoff backoff;;) {
        if (!*client || (*client)->keeper != id) {
            Owned<Client> met;
            {
                const Unlock unlocked(mutex);
                UMF_TRY(meet_keeper(id).store(&met));
            }
            *client = std::move(met);
        }
        Client& to = **client;
        if (std::exchange(to.era, {giver.secret, era}) != HashKey{giver.secret, era}) {
            to.windows.clear();
        }
        Result<Posted> posted = to.gone ? Posted::Gone : Posted::Done;
        if (!to.gone &&
            std::find(to.windows.begin(), to.windows.end(), window) == to.windows.end()) {
            posted = post_window(to, source, giver, era);
            UMF_TRY(posted && *posted == Posted::Done ? to.windows.push_back(window) : kOk);
        }
        if (escrow && posted && *posted == Posted::Done) {
            posted = escrow.post_token(to.courier, id, {.from = giver.secret, .serial = era});
        }
        UMF_TRY(posted);
        if (*posted != Posted::Full) {
            to.gone = *posted == Posted::Gone;
            return kOk;
        }
        if (deadline.passed()) {
            return fail(kOutOfResources, "the keeper reads no mail; try again once it runs");
        }
        const Unlock unlocked(mutex);
        backoff.pause();
    }
}

Result<KeptObjects> fetch_from_keeper(uint64_t id, const Route& giver) {
    Board place;
    auto found = join_board(place, id, false);
    if (!found || !*found) {
        return found ? Result(KeptObjects()) : found.code();
    }
    auto& board = place.as<KeeperBoard>();
    Deadline deadline(os::kPeerTimeoutMs);
    const uint32_t asked = ++board.asked;
    if (const Lock lock(mutex); own_keeper != nullptr && own_keeper->id == id) {
        hurry_chores();
    }
    Vector<Relay> relays;
    for (Backoff backoff; !deadline.passed(); backoff.pause()) {
        const bool answered = static_cast<int32_t>(board.answered - asked) >= 0;
        const uint32_t version = board.version;
        relays.clear();
        for (uint32_t index = 0; index < std::min(board.count.load(), KeeperBoard::kMostEntries);
             ++index) {
            if (board.entries[index].giver == giver.secret) {
                UMF_TRY(relays.push_back(board.entries[index].relay));
            }
        }
        if (answered && version % 2 == 0 && board.version == version) {
            return follow_relays(
                {reinterpret_cast<const char*>(relays.data()), relays.size() * sizeof(Relay)});
        }
    }
    return fail(kOutOfResources, "the keeper gives no answer; try again once it runs");
}

} // namespace umf::ipc
