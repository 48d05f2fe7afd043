#include "ipc/named_block.hpp"

#include "ipc/exporter_link.hpp"
#include "utils/os/thread.hpp"

namespace umf::ipc {
namespace {

constexpr uint32_t kSeats = 4096;
// A seat's sheet lies at its multiple of this, and takes memory only as far as it is written.
constexpr size_t kSheetRoom = 4 * kMiB;

struct NameBoard {
    uint64_t key;
    std::atomic<uint32_t> seats_used;
    // Moves after a sheet has come to count.
    std::atomic<uint32_t> changes;
    // Random for each sheet; 0 while there is none.
    std::atomic<uint64_t> stamps[kSeats];
};

// Then come the description, the relays and a plain handle.
struct Sheet {
    uint64_t checksum;
    uint64_t stamp;
    uint64_t size;
    uint32_t description_size;
    uint32_t relays_size;
    uint64_t handle_size;

    uint64_t length() const { return sizeof *this + description_size + relays_size + handle_size; }
};

uint64_t checksum_of(const char* sheet, size_t length) {
    return checksum(sheet + sizeof(uint64_t), length - sizeof(uint64_t));
}

Result<os::Mapping> map_sheet(const Board& board, uint32_t seat, size_t length) {
    const os::View view{.offset = seat * kSheetRoom, .size = round_up(length, os::page_size())};
    UMF_TRY(os::grow_object(board.object().get(), view.offset + view.size));
    return os::Mapping::of(board.object().get(), view);
}

umf_result_t fail_left() {
    return refuse(kInvalidArgument, "the holder has closed the name");
}

Result<Vector<char>> read_sheet(const Board& board, uint32_t seat, uint64_t stamp) {
    auto start = map_sheet(board, seat, sizeof(Sheet));
    UMF_TRY(start);
    Sheet sheet;
    std::memcpy(&sheet, start->address(), sizeof sheet);
    Vector<char> copy;
    if (sheet.stamp == stamp && sheet.handle_size < kSheetRoom && sheet.length() <= kSheetRoom &&
        sheet.description_size <= UMFX_NAME_MAX_DESCRIPTION) {
        auto whole = map_sheet(board, seat, sheet.length());
        UMF_TRY(whole);
        UMF_TRY(copy.assign({static_cast<const char*>(whole->address()), sheet.length()}));
    }
    if (copy.empty() || std::memcmp(copy.data(), &sheet, sizeof sheet) != 0 ||
        checksum_of(copy.data(), copy.size()) != sheet.checksum) {
        return fail(kInvalidArgument, "the name's record is damaged: some process wrote over it");
    }
    return copy;
}

} // namespace

struct NamedBlock::All {
    // The child holds the blocks too, so it must be able to serve them when its parent has gone.
    // This runs after the fork's gate has opened.
    static void take_seats_in_child() UMF_UNCHECKED_LOCKS {
        const os::KeepLastError kept;
        bool any = false;
        for (NamedBlock& named : list) {
            if (named.ptr != nullptr) {
                report_cleanup(named.take_seat());
                any = true;
            }
        }
        report_cleanup(os::Rendezvous::serve_in_child());
        report_cleanup(any ? serve_exports() : kOk);
    }

    static constinit inline Mutex mutex;
    static constinit inline List<NamedBlock, &NamedBlock::link_> list UMF_GUARDED_BY(mutex);
    static constinit inline std::atomic<bool> watching{false};
};

Result<Owned<NamedBlock>> NamedBlock::open(const char* name, Opener opener, IfAbsent if_absent,
                                           Deadline deadline) {
    auto made = make<NamedBlock>();
    UMF_TRY(made);
    NamedBlock& named = **made;
    UMF_TRY(check_shared_name(name).store(&named.name_));
    named.opener_ = opener;
    if (!All::watching.exchange(true)) {
        UMF_TRY(os::call_around_fork(nullptr, nullptr, All::take_seats_in_child));
    }
    UMF_TRY(named.board_.join({.kind = Board::Kind::Block,
                               .name = named.name_.view(),
                               .size = round_up(sizeof(NameBoard), os::page_size()),
                               .largest = uint64_t{kSeats} * kSheetRoom,
                               .children = os::Rendezvous::Children::Join},
                              deadline));
    constexpr unsigned kLongestPauseUs = 10000;
    for (unsigned pause_us = 100;; pause_us = std::min(2 * pause_us, kLongestPauseUs)) {
        auto opened = named.try_holders();
        UMF_TRY(opened);
        if (*opened) {
            named.stop_creating();
        }
        if (*opened || named.creating_) {
            break;
        }
        if (if_absent == IfAbsent::Create) {
            auto seat = named.board_.take_seat(named.right_to_publish_, 0, 1);
            UMF_TRY(seat);
            // The previous creator may have published just before it left, so look once more.
            named.creating_ = *seat == 0;
            if (named.creating_) {
                continue;
            }
        }
        if (deadline.passed()) {
            return refuse(kTimedOut, named.board_.is_taken(0)
                                         ? "another process is still filling the block"
                                         : "no process has published a block under the name");
        }
        os::sleep_microseconds(pause_us);
    }
    const Lock lock(All::mutex);
    named.listed_ = true;
    All::list.push_back(named);
    return made;
}

// A holder that is still there and can't be followed is a failure, unless another can.
Result<bool> NamedBlock::try_holders() {
    const NameBoard& board = board_.as<NameBoard>();
    UMF_TRY(board_.object().check());
    umf_result_t failure = kOk;
    for (bool look_again = true; std::exchange(look_again, false);) {
        const uint32_t changes = board.changes;
        for (uint32_t seat = 1; seat < std::min(board.seats_used.load(), kSeats); ++seat) {
            const uint64_t stamp = board.stamps[seat];
            if (stamp == 0 || !board_.is_taken(seat)) {
                continue;
            }
            const umf_result_t result = open_through(seat, stamp);
            if (result == kOk) {
                return true;
            }
            // A process that is being killed loses its descriptors before its seat.
            for (int pauses = 0; pauses < 20 && result == kInvalidArgument &&
                                 board.stamps[seat] == stamp && board_.is_taken(seat);
                 ++pauses) {
                os::sleep_microseconds(5000);
            }
            failure = board.stamps[seat] == stamp && board_.is_taken(seat) ? result : failure;
        }
        // A new holder may have sat down behind this search while the old one left ahead of it.
        look_again = failure == kOk && board.changes != changes;
    }
    UMF_TRY(failure);
    return false;
}

umf_result_t NamedBlock::open_through(uint32_t seat, uint64_t stamp) {
    auto bytes = read_sheet(board_, seat, stamp);
    UMF_TRY(bytes);
    Sheet sheet;
    std::memcpy(&sheet, bytes->data(), sizeof sheet);
    const char* text = bytes->data() + sizeof sheet;
    const char* relays = text + sheet.description_size;
    auto relayed = follow_relays({relays, sheet.relays_size});
    UMF_TRY(relayed);
    const auto still_kept = [&] {
        return board_.is_taken(seat) && board_.as<NameBoard>().stamps[seat] == stamp;
    };
    auto block = open_sheet({relays + sheet.relays_size, sheet.handle_size}, still_kept);
    UMF_TRY(block);
    UMF_TRY(become_holder(*block, sheet.size, {text, sheet.description_size}));
    if (still_kept()) {
        return kOk;
    }
    // The name may have lapsed before our sheet counted, and have another block by now.
    leave_seat();
    report_cleanup(close_block(std::exchange(ptr, nullptr)));
    return fail_left();
}

Result<Range> NamedBlock::open_sheet(std::span<const char> handle, FunctionRef<bool()> still_kept) {
    ParsedHandle parsed;
    UMF_TRY(parsed.parse(handle.data(), handle.size()));
    Opener opener = opener_;
    if (is_host_blob({parsed.blob, parsed.header.blob_size()})) {
        opener.pool = nullptr;
    } else if (opener.pool == nullptr) {
        return refuse_without_opener();
    }
    return open_vouched(opener, parsed, parsed.header.table,
                        [&](ExporterLink& /*exporter*/, ExporterLink& /*giver*/) {
                            return still_kept() ? kOk : fail_left();
                        });
}

// Takes over the open block.
umf_result_t NamedBlock::become_holder(Range block, size_t bytes, std::span<const char> text) {
    const auto prepare = [&] {
        auto source = source_of_open_block(block.pointer());
        UMF_TRY(source);
        UMF_TRY(check_size(*source, bytes));
        UMF_TRY(description_.assign(text));
        UMF_TRY(description_.push_back('\0'));
        UMF_TRY(handle_.resize(source->header.length));
        source->write_handle(handle_.data());
        UMF_TRY(source->keep_objects().store(&objects_));
        UMF_TRY(hold_.take(block.pointer()));
        size = bytes;
        description = description_.data();
        description_size = text.size();
        UMF_TRY(take_seat());
        return serve_exports();
    };
    if (const umf_result_t result = prepare(); result != kOk) {
        leave_seat();
        report_cleanup(close_block(block.pointer()));
        return result;
    }
    const Lock lock(All::mutex);
    ptr = block.pointer();
    return kOk;
}

umf_result_t NamedBlock::take_seat() {
    NameBoard& board = board_.as<NameBoard>();
    Sheet sheet{0,
                0,
                size,
                static_cast<uint32_t>(description_size),
                static_cast<uint32_t>(objects_.size() * sizeof(Relay)),
                handle_.size()};
    if (sheet.length() > kSheetRoom) {
        return fail(kOutOfResources, "the block has too many parts to publish: %zu",
                    objects_.size());
    }
    UMF_TRY(os::random_word().store(&sheet.stamp));
    sheet.stamp |= 1;
    // A dead holder's stamp must go before its seat is taken again. Seat kSeats + n is the right to
    // do that for seat n.
    os::Presence reservation;
    for (uint32_t first = 1;; first = seat_ + 1) {
        UMF_TRY(board_.take_seat(reservation, kSeats + first, 2 * kSeats).store(&seat_));
        seat_ -= kSeats;
        if (seat_ == kSeats) {
            return fail(kOutOfResources, "a name can be open %u times at most", kSeats - 1);
        }
        if (!board_.is_taken(seat_)) {
            board.stamps[seat_] = 0;
            auto taken = board_.take_seat(presence_, seat_, seat_ + 1);
            UMF_TRY(taken);
            if (*taken == seat_) {
                break;
            }
        }
    }
    seated_in_ = {};
    auto mapping = map_sheet(board_, seat_, sheet.length());
    UMF_TRY(mapping);
    char* start = static_cast<char*>(mapping->address());
    char* relays = std::copy_n(description_.data(), description_size, start + sizeof sheet);
    UMF_TRY(write_relays(objects_, relays));
    std::copy(handle_.begin(), handle_.end(), relays + sheet.relays_size);
    std::memcpy(start, &sheet, sizeof sheet);
    sheet.checksum = checksum_of(start, sheet.length());
    std::memcpy(start, &sheet, sizeof sheet);
    for (uint32_t used = board.seats_used; used <= seat_;) {
        board.seats_used.compare_exchange_weak(used, seat_ + 1);
    }
    board.stamps[seat_] = sheet.stamp;
    ++board.changes;
    return kOk;
}

void NamedBlock::leave_seat() {
    if (!std::exchange(seated_in_, ProcessStamp::none()).inherited()) {
        board_.as<NameBoard>().stamps[seat_] = 0;
    }
    presence_.leave();
    hold_.reset();
    objects_.clear();
}

umf_result_t NamedBlock::publish(const void* pointer, size_t bytes, std::span<const char> text) {
    if (!creating_ || made_in_.inherited()) {
        return fail(kInvalidArgument,
                    "the name \"%s\" has a block already, or another process is "
                    "to create it; choose another name",
                    name_.c_str());
    }
    if (text.size() > UMFX_NAME_MAX_DESCRIPTION) {
        return fail(kInvalidArgument, "a description has %d bytes at most, not %zu",
                    UMFX_NAME_MAX_DESCRIPTION, text.size());
    }
    auto source = find_source(pointer, nullptr);
    UMF_TRY(source);
    Vector<char> handle;
    UMF_TRY(handle.resize(source->header.length));
    source->write_handle(handle.data());
    auto objects = source->keep_objects();
    UMF_TRY(objects);
    if (opener_.pool == nullptr) {
        opener_.pool = source->owner != nullptr ? source->owner : source->opener;
    }
    // The caller has the block throughout.
    auto block = open_sheet({handle.data(), handle.size()}, [] { return true; });
    UMF_TRY(block);
    UMF_TRY(become_holder(*block, bytes, text));
    stop_creating();
    return kOk;
}

void NamedBlock::stop_creating() {
    const Lock lock(All::mutex);
    creating_ = false;
    right_to_publish_.leave();
}

umf_result_t NamedBlock::close() {
    if (const Lock lock(All::mutex); std::exchange(listed_, false)) {
        All::list.remove(*this);
    }
    leave_seat();
    right_to_publish_.leave();
    board_.leave();
    return ptr != nullptr ? close_block(std::exchange(ptr, nullptr)) : kOk;
}

void NamedBlock::for_each(FunctionRef<void(const Summary&)> visit) {
    const Lock lock(All::mutex);
    for (const NamedBlock& named : All::list) {
        visit({named.name_.view(), named.creating_ ? 0 : named.size, named.creating_});
    }
}

} // namespace umf::ipc
