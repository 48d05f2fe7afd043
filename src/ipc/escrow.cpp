#include "ipc/escrow.hpp"

#include "ipc/deadline.hpp"
#include "ipc/exporter_link.hpp"

namespace umf::ipc {

struct Escrow : metadata::Object {
    ProcessStamp made_in;
    Owned<ExporterLink> exporter;
    os::UninheritedHandle token;
    HashKey posted_for;
    size_t holds = 0;
    uint64_t used_at_ms = 0;
    Link<Escrow> link;
};

namespace {

constinit Mutex mutex;
constinit List<Escrow, &Escrow::link> escrows UMF_GUARDED_BY(mutex);
constinit ForkHandler fork_handler{.in_child = []() UMF_UNCHECKED_LOCKS { escrows = {}; }};

Result<Escrow*> escrow_with(const Route& route, const os::WatchedHandle& table)
    UMF_REQUIRES(mutex) {
    for (Escrow& escrow : escrows) {
        if (escrow.exporter->route().secret == route.secret) {
            return &escrow;
        }
    }
    auto made = make<Escrow>();
    UMF_TRY(made);
    Escrow& escrow = **made;
    auto share = PeerObject::of(route);
    UMF_TRY(share);
    UMF_TRY(ExporterLink::create(route, std::move(*share), table).store(&escrow.exporter));
    auto token = escrow.exporter->claim_with_token(table);
    UMF_TRY(token);
    escrow.token.reset(std::move(*token));
    escrows.push_back(*made->release());
    return &escrow;
}

} // namespace

umf_result_t EscrowHold::take(const Source& source, const os::WatchedHandle& table) {
    on_fork(fork_handler);
    const Lock lock(mutex);
    auto escrow = escrow_with(source.header.table, table);
    UMF_TRY(escrow);
    UMF_TRY((*escrow)->exporter->join_hold(table, source.header.block_slot));
    escrow_ = *escrow;
    slot_ = source.header.block_slot;
    ++escrow_->holds;
    return kOk;
}

EscrowHold::~EscrowHold() {
    if (escrow_ != nullptr && !escrow_->made_in.inherited()) {
        const Lock lock(mutex);
        escrow_->exporter->let_go(slot_);
        escrow_->used_at_ms = os::monotonic_milliseconds();
        --escrow_->holds;
    }
}

Result<Posted> EscrowHold::post_token(Courier& courier, uint64_t keeper, NoteHeader header) const {
    const Lock lock(mutex);
    const HashKey deposit{keeper ^ header.from, header.serial};
    if (escrow_->posted_for == deposit) {
        return Posted::Done;
    }
    UMF_TRY(escrow_->token.check());
    header.kind = NoteHeader::Kind::Token;
    const uint64_t secret = escrow_->exporter->route().secret;
    const os::Handle::Native token = escrow_->token.get().native();
    auto posted =
        courier.post(header, {reinterpret_cast<const char*>(&secret), sizeof secret}, {&token, 1});
    if (posted && *posted == Posted::Done) {
        escrow_->posted_for = deposit;
    }
    return posted;
}

bool drop_idle_escrows() {
    constexpr uint64_t kKeptMs = 1000;
    const Lock lock(mutex);
    const uint64_t now = os::monotonic_milliseconds();
    for (Escrow& escrow : escrows) {
        if (escrow.holds == 0 && now - escrow.used_at_ms >= kKeptMs) {
            escrows.remove(escrow);
            delete &escrow;
        }
    }
    return !escrows.empty();
}

} // namespace umf::ipc
