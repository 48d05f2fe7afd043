#include "ipc/channel/inlet.hpp"

#include "ipc/exporter_link.hpp"
#include "utils/os/shared_object.hpp"

namespace umf::ipc::channel {
namespace {

constexpr uint64_t kAwaited = uint64_t{1} << 32;

bool has_reached(uint32_t value, uint64_t serial) {
    return static_cast<int32_t>(value - static_cast<uint32_t>(serial)) >= 0;
}

} // namespace

Inlet::Inlet(const End& receiver, const NoteHeader& note)
    : seat(note.index), id(note.from), receiver_(receiver), latest_(note.serial >> 32 != 0),
      rings_(static_cast<uint32_t>(note.serial)) {}

Result<Owned<Inlet>> Inlet::create(const End& receiver, const Note& note) {
    if (note.attached.size() != 1) {
        return fail(kOutOfMemory, "a sender's messages are lost, since its ring did not arrive; "
                                  "close some descriptors, or raise ulimit -n");
    }
    if (static_cast<uint32_t>(note.header.serial) - 1 >= kLargestDepth ||
        note.header.index >= kSeats) {
        return fail(kInvalidArgument, "a sender has described an impossible ring");
    }
    auto made = make<Inlet>(receiver, note.header);
    UMF_TRY(made);
    Inlet& inlet = **made;
    if (os::object_size(note.attached[0]).value_or(0) < inlet.rings_.size()) {
        return fail(kInvalidArgument, "a sender's ring is too short");
    }
    UMF_TRY(os::Mapping::of(note.attached[0], {.size = inlet.rings_.size()})
                .store(&inlet.memory_.mapping));
    inlet.rings_.lay_over(inlet.memory_.mapping.address());
    UMF_TRY(inlet.slips_.start_with(inlet.rings_.word_count()));
    for (uint32_t index = 0; index < inlet.slips_.size(); ++index) {
        inlet.slips_[index].inlet = &inlet;
        inlet.slips_[index].words = &inlet.rings_.words(index);
    }
    return made;
}

Inlet::~Inlet() {
    if (has_streams_) {
        remove_chore(*this);
    }
}

umf_result_t Inlet::read(const Note& note) {
    if (note.header.kind == NoteHeader::Kind::Objects) {
        return note.keep_objects(next_objects_);
    }
    const uint64_t place = note.header.serial;
    if (note.header.kind != NoteHeader::Kind::Window || place > rings_.word_count()) {
        return fail_damaged();
    }
    UMF_TRY(windows_.resize(std::max<size_t>(windows_.size(), place + 1)));
    windows_[place].reset();
    if (note.body.empty()) {
        return kOk;
    }
    auto made = make<ReceivedWindow>();
    UMF_TRY(made);
    ReceivedWindow& window = **made;
    window.objects.swap(next_objects_);
    if (!note.attached.empty()) {
        window.token.reset(std::move(note.attached[0]));
    }
    UMF_TRY(window.bytes.assign(note.body));
    UMF_TRY(window.handle.parse(window.bytes.data(), window.bytes.size()));
    window.host = is_host_blob({window.handle.blob, window.handle.header.blob_size()});
    windows_[place] = std::move(*made);
    return kOk;
}

umf_result_t Inlet::fail_damaged() {
    damaged_ = true;
    return fail(kInvalidArgument, "a sender has written over its ring, and is left out");
}

void Inlet::Slip::end() {
    // The sender may use the word again as soon as it is set, and the inlet may go after the last.
    const uint32_t ended = serial;
    state.store(State::Unused, std::memory_order_release);
    words->done.store(ended, std::memory_order_release);
    --inlet->open_receipts_;
}

Result<Inlet::Outcome> Inlet::receive(umfx_message_t& message, Opener opener, Stream* stream,
                                      FunctionRef<umf_result_t()> read_mail) {
    Envelope envelope;
    for (int attempt = 0;; ++attempt) {
        // A sender that is always quicker must not keep us here.
        constexpr int kMostAttempts = 1000;
        if (attempt == kMostAttempts) {
            return Outcome::NotReady;
        }
        uint32_t position = latest_ ? rings_.taken().load() : taken_;
        const Entry& entry = rings_.entry(position);
        if (damaged_ || entry.sequence.load() != position + 1) {
            if (damaged_ || !latest_ || rings_.taken() == position) {
                return Outcome::Empty;
            }
            continue;
        }
        std::memcpy(&envelope, &entry.envelope, sizeof envelope);
        // Only the copy is looked at from here on.
        std::atomic_signal_fence(std::memory_order_seq_cst);
        message.header_size = std::min<size_t>(envelope.header_size, sizeof message.header);
        std::memcpy(message.header, entry.header, message.header_size);
        if (envelope.on_stream != 0 && stream == nullptr && !sender_gone &&
            envelope.word < slips_.size() && rings_.words(envelope.word).ready != envelope.serial) {
            return Outcome::NotReady;
        }
        if (opener.pool == nullptr && envelope.window != 0 && read_mail() == kOk) {
            const size_t place = envelope.window - 1U;
            if (place < windows_.size() && windows_[place] && !windows_[place]->host) [[unlikely]] {
                return refuse_without_opener();
            }
        }
        if (!latest_ || rings_.taken().compare_exchange_strong(position, position + 1)) {
            break;
        }
    }
    Result<void*> block = nullptr;
    if (envelope.header_size != message.header_size || envelope.word >= slips_.size()) {
        block = fail_damaged();
    } else if (envelope.window != 0) {
        const umf_result_t mail = read_mail();
        block = mail == kOk ? open_block(envelope, opener, stream) : mail;
    }
    if (!block) [[unlikely]] {
        if (!latest_ && block.code() != kInvalidArgument) {
            return block.code();
        }
        ++lost_;
        if (!damaged_) {
            rings_.words(envelope.word).done = envelope.serial;
        }
    }
    if (!latest_) {
        rings_.taken() = ++taken_;
    }
    UMF_TRY(block.store(&message.block));
    message.size = envelope.window != 0 ? envelope.size : 0;
    message.sender = id;
    return Outcome::Received;
}

Result<void*> Inlet::open_block(const Envelope& envelope, Opener opener, Stream* stream) {
    const size_t place = envelope.window - 1U;
    if (place >= windows_.size() || !windows_[place]) {
        return fail(kInvalidArgument, "a message is lost: its memory was never announced");
    }
    ReceivedWindow& window = *windows_[place];
    HandleHeader& header = window.handle.header;
    Slip& slip = slips_[envelope.word];
    const Range block{envelope.block_offset, envelope.block_size};
    if (!Range{0, header.window_size}.covers(block) ||
        !block.covers({envelope.offset, envelope.size}) || envelope.block_slot >= table::kSlots ||
        slip.state.load(std::memory_order_acquire) == Slip::State::Open) {
        return fail_damaged();
    }
    header.block_slot = envelope.block_slot;
    header.block_generation = envelope.block_generation;
    header.block_offset = block.base;
    header.block_size = block.size;
    header.offset = envelope.offset;
    opener.pool = window.host ? nullptr : opener.pool;
    if (envelope.on_stream != 0 && slip.words->ready != envelope.serial) {
        if (sender_gone || stream == nullptr) {
            return fail(kInvalidArgument, "a message is lost: its sender died before the work in "
                                          "its stream had ended");
        }
        UMF_TRY(open_to(*stream));
        slip.awaited = kAwaited | envelope.serial;
        UMF_TRY(stream->await(slip.words->ready, envelope.serial));
    }
    slip.serial = envelope.serial;
    const bool by_receipt = open_receipts_++ < kMostReceipts;
    slip.state.store(Slip::State::Open, std::memory_order_relaxed);
    auto opened = by_receipt ? open_with_receipt(opener, window.handle, slip)
                             : open_vouched(opener, window.handle, header.table,
                                            [](ExporterLink&, ExporterLink&) { return kOk; });
    if (!opened) [[unlikely]] {
        slip.state = Slip::State::Unused;
        --open_receipts_;
        return opened.code();
    }
    if (!by_receipt) [[unlikely]] {
        slip.note_held();
        slip.end();
    }
    if (!window.host && !std::exchange(window.kept_by_mapping, true)) [[unlikely]] {
        keep_for_passing_on(opened->pointer());
    }
    return opened->pointer();
}

umf_result_t Inlet::open_to(Stream& stream) {
    if (!has_streams_) {
        {
            const Lock lock(streams_mutex_);
            UMF_TRY(memory_.open_to(stream, rings_.words_range()));
        }
        has_streams_ = true;
        return add_chore(*this);
    }
    return kOk;
}

umf_result_t Inlet::release(const void* block, Stream& stream) {
    wait_before_unmapping(block, stream.wait_for_context());
    auto receipt = take_receipt(block);
    UMF_TRY(receipt);
    auto* slip = static_cast<Slip*>(*receipt);
    if (slip != nullptr && slip->inlet->open_to(stream) == kOk) {
        Inlet& inlet = *slip->inlet;
        slip->state = Slip::State::InStream;
        if (stream.write(slip->words->done, slip->serial) == kOk) {
            --inlet.open_receipts_;
            return kOk;
        }
    }
    umf_result_t result = stream.synchronize();
    if (slip != nullptr) {
        slip->end();
    } else {
        keep_first_failure(result, close_block(block));
    }
    return result;
}

bool Inlet::tend() {
    if (!receiver_.is_alive(seat, id)) {
        for (Slip& slip : slips_) {
            if (const uint64_t awaited = slip.awaited;
                awaited != 0 && !has_reached(slip.words->ready, awaited)) {
                ++lost_;
                slip.words->ready = static_cast<uint32_t>(awaited);
            }
        }
    }
    return true;
}

uint32_t Inlet::waiting() const {
    const uint32_t first = latest_ ? rings_.taken().load() : taken_;
    uint32_t count = 0;
    while (!damaged_ && count < rings_.depth() &&
           rings_.entry(first + count).sequence == first + count + 1) {
        ++count;
    }
    return count;
}

bool Inlet::is_idle() const {
    return open_receipts_ == 0 &&
           (!has_streams_ || std::all_of(slips_.begin(), slips_.end(), [](const Slip& slip) {
               return (slip.state != Slip::State::InStream || slip.words->done == slip.serial) &&
                      (slip.awaited == 0 || has_reached(slip.words->ready, slip.awaited));
           }));
}

} // namespace umf::ipc::channel
