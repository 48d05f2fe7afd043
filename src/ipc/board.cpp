#include "ipc/board.hpp"

#include "ipc/chores.hpp"
#include "utils/os/handle_service.hpp"

namespace umf::ipc {
namespace {

// 128 bits, so that no two names meet by accident.
HashKey key_for(Board::Kind kind, std::string_view name) {
    HashKey key{mix(static_cast<uint64_t>(kind)), mix(name.size() + 1)};
    for (const char letter : name) {
        key.high = mix(key.high ^ static_cast<unsigned char>(letter)) + key.low;
        key.low = mix(key.low + key.high);
    }
    return key;
}

} // namespace

Result<SharedName> check_shared_name(const char* name) {
    SharedName checked;
    if (*name == '\0' || !checked.assign(name)) {
        return fail(kInvalidArgument, "a name has 1 to %zu bytes", kLongestSharedName);
    }
    return checked;
}

Result<bool> Board::join(const Request& request, Deadline& deadline) {
    using Outcome = os::Rendezvous::Outcome;
    UMF_TRY(check_threads_allowed());
    const HashKey key = key_for(request.kind, request.name);
    const uint64_t largest = std::max<uint64_t>(request.size, request.largest);
    // Even a call that must not wait has to ask a member.
    constexpr unsigned kLeastPatienceMs = 500;
    Outcome outcome = Outcome::Silent;
    do {
        const unsigned patience = std::max(deadline.left_ms(os::kPeerTimeoutMs), kLeastPatienceMs);
        UMF_TRY(place_.join({key, request.create ? largest : 0, patience, request.children})
                    .store(&outcome));
    } while (outcome == Outcome::Silent && !deadline.passed());
    if (outcome == Outcome::Silent) {
        return fail(kTimedOut, "no process that has the name answers: they are all stopped or out "
                               "of descriptors; try again once one runs");
    }
    if (outcome == Outcome::Absent) {
        return false;
    }
    const os::Handle& handle = object().get();
    UMF_TRY(os::grow_object(handle, request.size));
    UMF_TRY(os::Mapping::of(handle, {.size = request.size}).store(&mapping_));
    // Where seats have names, the first member draws what sets this board's apart.
    auto random = os::random_word();
    UMF_TRY(random);
    key_ = 0;
    if (as<std::atomic<uint64_t>>().compare_exchange_strong(key_, *random | 1)) {
        key_ = *random | 1;
    }
    return true;
}

void Board::leave() {
    place_.leave();
    mapping_ = {};
}

Result<uint32_t> Board::take_seat(os::Presence& presence, uint32_t first, uint32_t end) const {
    UMF_TRY(object().check());
    const os::Handle& handle = object().get();
    for (uint32_t seat = first; seat < end; ++seat) {
        if (!os::Presence::claimed(handle, key_, seat)) {
            auto claimed = presence.try_claim(handle, key_, seat);
            UMF_TRY(claimed);
            if (*claimed) {
                return seat;
            }
        }
    }
    return end;
}

} // namespace umf::ipc
