#include "ipc/channel/outlet.hpp"

#include "ipc/pool_exports.hpp"
#include "utils/os/shared_object.hpp"

namespace umf::ipc::channel {

Outlet::Outlet(const Peer& receiver, Seat& seat, NoteHeader from, uint32_t depth, bool latest)
    : receiver_(receiver), seat_(seat), from_(from), latest_(latest), rings_(depth) {
    courier_.to = receiver.mailbox;
}

void Outlet::read_taken() {
    const uint32_t taken = connected_ ? rings_.taken().load() : taken_;
    if (taken - taken_ <= sent_ - taken_) {
        taken_ = taken;
    } else {
        damaged_ = true;
    }
}

Result<bool> Outlet::note(Result<Posted> posted) {
    UMF_TRY(posted);
    ++seat_.mail;
    return *posted == Posted::Done;
}

Result<bool> Outlet::connect() {
    auto object = os::create_fixed_object("umf-lane", rings_.size());
    UMF_TRY(object);
    UMF_TRY(os::Mapping::of(*object, {.size = rings_.size()}).store(&memory_.mapping));
    rings_.lay_over(memory_.mapping.address());
    NoteHeader header = from_;
    header.kind = NoteHeader::Kind::Lane;
    header.serial = rings_.depth() | uint64_t{latest_} << 32;
    const os::Handle::Native attached = object->native();
    UMF_TRY(note(courier_.post(header, {}, {&attached, 1})).store(&connected_));
    return connected_;
}

Result<Outlet::Flight*> Outlet::take_flight() {
    if (!vacant_.empty() || flights_.size() == rings_.word_count()) [[likely]] {
        return vacant_.pop_front();
    }
    auto made = make<Flight>();
    UMF_TRY(made);
    (*made)->envelope.word = static_cast<uint16_t>(flights_.size());
    (*made)->words = &rings_.words((*made)->envelope.word);
    UMF_TRY(flights_.push_back(std::move(*made)));
    return flights_.back().get();
}

Result<bool> Outlet::prepare(const Outgoing& message, ReusedBlock* reused, Source& source) {
    if (!connected_) [[unlikely]] {
        if (auto connected = connect(); !connected || !*connected) {
            return connected;
        }
    }
    if (message.block == nullptr) {
        return true;
    }
    UMF_TRY(take_flight().store(&prepared_));
    if (prepared_ == nullptr) {
        return false;
    }
    prepared_->reused = reused;
    prepared_->given_up.store(false, std::memory_order_relaxed);
    ++prepared_->envelope.serial;
    prepared_->envelope.window = 0;
    prepared_->envelope.on_stream = message.stream != nullptr ? 1 : 0;
    auto loaded = load(*prepared_, message, reused != nullptr ? reused->source : source);
    if (!loaded || !*loaded) [[unlikely]] {
        cancel();
    }
    return loaded;
}

Result<bool> Outlet::load(Flight& flight, const Outgoing& message, Source& source) {
    if (flight.reused == nullptr) {
        const void* pointer = message.block;
        UMF_TRY(find_source(pointer, &flight).store(&source));
        flight.lent = source.owner != nullptr;
        if (message.give && flight.lent && source.owner->block_keeper().knows_blocks() &&
            source.header.offset != source.header.block_offset) {
            return fail(kInvalidArgument, "%p starts no block, so it can't be given", pointer);
        }
    }
    UMF_TRY(check_size(source, message.size));
    const HandleHeader& header = source.header;
    const HashKey key{header.table.secret, header.window_generation};
    Envelope& envelope = flight.envelope;
    for (size_t step = 0; step < windows_.size() && envelope.window == 0; ++step) {
        if (const AnnouncedWindow& known = windows_[last_window_];
            known.key == key && !known.escrow == (source.owner != nullptr)) {
            envelope.window = static_cast<uint16_t>(last_window_ + 1);
        } else if (++last_window_ == windows_.size()) {
            last_window_ = 0;
        }
    }
    if (envelope.window == 0) [[unlikely]] {
        UMF_TRY(announce(source).store(&envelope.window));
        if (envelope.window == 0) {
            return false;
        }
    }
    AnnouncedWindow& window = windows_[envelope.window - 1U];
    ++window.flights;
    window.unused_since_ms = 0;
    envelope.block_slot = header.block_slot;
    envelope.block_generation = header.block_generation;
    envelope.block_offset = header.block_offset;
    envelope.block_size = header.block_size;
    envelope.offset = header.offset;
    envelope.size = message.size;
    if (source.owner == nullptr) {
        UMF_TRY(window.escrow->join_hold(window.table[0].handle(), header.block_slot));
        flight.in_escrow = true;
        // Its owner may be waiting for it, while our caller waits for something else.
        hurry_chores();
    }
    if (message.stream != nullptr) {
        UMF_TRY(memory_.open_to(*message.stream, rings_.words_range()));
        UMF_TRY(message.stream->write(flight.words->ready, envelope.serial));
    }
    return true;
}

// Gives 0 if the notes could not be posted.
Result<uint16_t> Outlet::announce(const Source& source) {
    // The receiver's descriptors keep device memory in being, so the dead ones go at once.
    for (AnnouncedWindow& window : windows_) {
        if (window.flights == 0 && window.key != HashKey{} &&
            (windows_.size() > rings_.word_count() || [&] {
                const Lock lock(exports_mutex);
                return window.own && !export_table().is_live({window.slot, window.key.low});
            }())) {
            forget(window);
        }
    }
    const auto place = static_cast<size_t>(
        std::find_if(windows_.begin(), windows_.end(),
                     [](const AnnouncedWindow& window) { return window.key == HashKey{}; }) -
        windows_.begin());
    if (place > rings_.word_count()) {
        return uint16_t{0};
    }
    UMF_TRY(windows_.resize(std::max(windows_.size(), place + 1)));
    auto objects = source.keep_objects();
    UMF_TRY(objects);
    Vector<char> handle;
    UMF_TRY(handle.resize(source.header.length));
    source.write_handle(handle.data());
    AnnouncedWindow window;
    window.key = {source.header.table.secret, source.header.window_generation};
    window.slot = source.header.window_slot;
    window.own = is_this_process(source.header.table);
    os::Handle token;
    if (source.owner == nullptr) {
        const Route& route = source.header.table;
        auto share = PeerObject::of(route);
        UMF_TRY(share);
        const os::WatchedHandle& table = (*objects)[0].handle();
        UMF_TRY(ExporterLink::create(route, std::move(*share), table).store(&window.escrow));
        UMF_TRY(window.escrow->claim_with_token(table).store(&token));
    }
    NoteHeader header = from_;
    header.kind = NoteHeader::Kind::Window;
    header.serial = place;
    const os::Handle::Native attached = token.native();
    auto posted = note(courier_.post_objects(from_, *objects));
    if (posted && *posted) {
        posted = note(
            courier_.post(header, {handle.data(), handle.size()}, {&attached, token ? 1U : 0U}));
    }
    if (!posted || !*posted) {
        return posted ? Result(uint16_t{0}) : posted.code();
    }
    UMF_TRY(window.escrow ? window.table.push_back(std::move((*objects)[0])) : kOk);
    windows_[place] = std::move(window);
    return static_cast<uint16_t>(place + 1);
}

void Outlet::forget(AnnouncedWindow& window) {
    NoteHeader header = from_;
    header.kind = NoteHeader::Kind::Window;
    header.serial = static_cast<uint64_t>(&window - windows_.begin());
    if (state_ != State::Open || note(courier_.post(header, {}, {})).value_or(false)) {
        window = {};
    }
}

void Outlet::forget_unused_windows(uint64_t now_ms) {
    constexpr uint64_t kKeptMs = 1000;
    for (AnnouncedWindow& window : windows_) {
        if (window.flights != 0 || window.key == HashKey{}) {
            continue;
        }
        if (window.unused_since_ms == 0) {
            window.unused_since_ms = now_ms;
        } else if (now_ms - window.unused_since_ms >= kKeptMs) {
            forget(window);
        }
    }
}

void Outlet::land(Flight& flight) {
    if (std::exchange(flight.lent, false)) {
        const Lock lock(exports_mutex);
        flight.end();
        ++returned_loans;
    }
    if (flight.envelope.window != 0) {
        AnnouncedWindow& window = windows_[flight.envelope.window - 1U];
        --window.flights;
        if (std::exchange(flight.in_escrow, false)) {
            window.escrow->let_go(flight.envelope.block_slot);
        }
    }
    vacant_.push_front(flight);
}

void Outlet::cancel() {
    if (prepared_ != nullptr) {
        land(*std::exchange(prepared_, nullptr));
    }
}

void Outlet::give_up(uint32_t position) {
    for (Flight* flight = out_.last(); flight != nullptr; flight = flight->link.previous) {
        if (flight->position == position) {
            flight->given_up = true;
            return;
        }
    }
}

bool Outlet::commit(const Outgoing& message) {
    bool dropped = false;
    if (latest_ && waiting(false) >= rings_.depth()) {
        uint32_t oldest = taken_++;
        dropped = rings_.taken().compare_exchange_strong(oldest, oldest + 1);
        if (dropped) {
            give_up(oldest);
        }
    }
    Envelope envelope;
    if (Flight* flight = std::exchange(prepared_, nullptr)) {
        envelope = flight->envelope;
        flight->position = sent_;
        out_.push_back(*flight);
        ++flight_count_;
        if (ReusedBlock* reused = flight->reused) {
            reused->flights.store(reused->flights.load(std::memory_order_relaxed) + 1,
                                  std::memory_order_relaxed);
        }
    }
    envelope.header_size = static_cast<uint16_t>(message.header.size());
    Entry& entry = rings_.entry(sent_);
    std::copy(message.header.begin(), message.header.end(), entry.header);
    entry.envelope = envelope;
    entry.sequence = ++sent_;
    return dropped;
}

void Outlet::collect(bool all, CameBack came_back) {
    // One that the receiver keeps goes to the back, so that it hides no others.
    bool may_pass = true;
    for (size_t left = flight_count_; left != 0; --left) {
        Flight& flight = *out_.first();
        if (!flight.is_over()) {
            const bool is_kept = flight.position - taken_ >= sent_ - taken_;
            if (!all && !(is_kept && std::exchange(may_pass, false))) {
                return;
            }
            out_.push_back(*out_.pop_front());
            continue;
        }
        out_.pop_front();
        --flight_count_;
        land(flight);
        if (ReusedBlock* reused = flight.reused) {
            reused->held_elsewhere |= flight.words->held == flight.envelope.serial;
            const uint32_t others = reused->flights.load(std::memory_order_relaxed) - 1;
            reused->flights.store(others, std::memory_order_release);
            if (others == 0) {
                came_back(*reused);
            }
        }
    }
}

uint32_t Outlet::end(State state) {
    const uint32_t untaken = waiting(true);
    for (Flight& flight : out_) {
        // A receiver that has damaged its ring may still be reading any of them.
        if (state == State::Gone || (!damaged_ && flight.position - taken_ < untaken)) {
            flight.given_up = true;
        }
    }
    taken_ = sent_;
    connected_ = false;
    state_ = state;
    return untaken;
}

} // namespace umf::ipc::channel
