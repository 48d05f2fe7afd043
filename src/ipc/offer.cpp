#include "ipc/offer.hpp"

#include "ipc/peer_object.hpp"
#include "utils/log.hpp"
#include "utils/mutex.hpp"
#include "utils/os/handle_service.hpp"
#include "utils/os/platform.hpp"
#include "utils/os/system.hpp"
#include "utils/setting_text.hpp"
#include "utils/thread_state.hpp"

namespace umf::ipc {
namespace {

// Apart from the numbers of an export table, which has the same key.
constexpr uint32_t kStanding = UINT32_MAX;

struct Offers {
    std::atomic<uint64_t> nonce{0};
    std::atomic<bool> has_socket{false};
    std::atomic<bool> exports_live{false};
    std::atomic<bool> bare_blobs{false};
    std::atomic<size_t> relays{0};
    Mutex mutex;
    uint64_t process_token UMF_GUARDED_BY(mutex) = 0;
    size_t memory_offers UMF_GUARDED_BY(mutex) = 0;
    // A forked child keeps its parent's entries, whose nonce no longer matches.
    HashTable<Offer> table UMF_GUARDED_BY(mutex);
};

constinit Immortal<Offers> offers;

void forget_parents_offers() UMF_UNCHECKED_LOCKS {
    offers->nonce = 0;
    offers->exports_live = false;
    offers->bare_blobs = false;
    offers->memory_offers = 0;
    offers->relays = 0;
}

constinit ForkHandler fork_handler{.in_child = forget_parents_offers};

os::HandleRequest request_for(const Route& route) {
    return {route.secret, static_cast<uint32_t>(route.handle)};
}

HashKey key_for(const os::HandleRequest& request) {
    return {request.secret, request.offer};
}

umf_result_t fail_not_offered() {
    return fail(kInvalidArgument, "this process no longer offers the handle's memory");
}

// The lock keeps the descriptor from being withdrawn and closed while it is used.
umf_result_t with_offered(const os::HandleRequest& request,
                          FunctionRef<umf_result_t(os::Handle::Native)> use) {
    const Lock lock(offers->mutex);
    const Offer* offer = offers->table.find(key_for(request));
    return offer != nullptr && offer->published() ? offer->lend(use) : fail_not_offered();
}

// The peer is told of a failure by getting nothing.
void look_up(const os::HandleRequest& request, FunctionRef<void(os::Handle::Native)> send) {
    (void)with_offered(request, [&](os::Handle::Native handle) {
        send(handle);
        return kOk;
    });
}

bool peers_may_ask() {
    return offers->exports_live || offers->bare_blobs || offers->relays != 0;
}

Result<os::Handle> checked(Result<os::Handle> handle, const Route& route) {
    UMF_TRY(handle);
    auto object = os::identify(handle->native());
    UMF_TRY(object);
    if (*object != route.object ||
        (*object == os::ObjectId{} && !os::Presence::claimed(*handle, route.secret, kStanding))) {
        return fail(kInvalidArgument, "descriptor %d of process %u is now another object",
                    route.handle, route.process);
    }
    return handle;
}

Result<os::Handle> fetch_own(const Route& route) {
    os::Handle copy;
    UMF_TRY(with_offered(request_for(route), [&](os::Handle::Native handle) {
        return os::duplicate(handle).store(&copy);
    }));
    return copy;
}

} // namespace

bool threads_are_allowed() {
    return environment_switch("UMF_IPC_SOCKET", true);
}

umf_result_t prepare_to_offer() {
    if (offers->nonce != 0) {
        return kOk;
    }
    on_fork(fork_handler);
    auto random = os::random_word();
    UMF_TRY(random);
    const uint64_t token = os::process_token();
    if (os::kIsWindows && token == 0) {
        return kUnknown;
    }
    const bool has_socket = threads_are_allowed();
    const Lock lock(offers->mutex);
    if (offers->nonce == 0) {
        offers->process_token = token;
        offers->has_socket = has_socket;
        offers->nonce = *random | 1;
    }
    return kOk;
}

bool can_offer_on_demand() {
    return !os::kIsWindows && offers->has_socket;
}

void set_exports_live(bool live) {
    offers->exports_live = live;
}

umf_result_t serve_exports() {
    if (!offers->has_socket) {
        return kOk;
    }
    const umf_result_t result = os::serve_handles({offers->nonce, look_up, peers_may_ask});
    if (result == kNotSupported) {
        offers->has_socket = false;
        return kOk;
    }
    return result;
}

umf_result_t serve_bare_blob() {
    {
        const Lock lock(offers->mutex);
        if (offers->memory_offers == 0) {
            return kOk;
        }
        offers->bare_blobs = true;
    }
    return serve_exports();
}

Result<uint64_t> exporter_nonce() {
    UMF_TRY(prepare_to_offer());
    return offers->nonce.load();
}

umf_result_t Offer::publish(const os::WatchedHandle& owner) {
    UMF_TRY(owner.check());
    return publish(owner.get().native(), &owner, nullptr);
}

umf_result_t Offer::lend(FunctionRef<umf_result_t(os::Handle::Native)> use) const {
    if (maker_ == nullptr) {
        return intact() ? use(route_.handle) : fail_not_offered();
    }
    auto made = maker_->make_handle();
    UMF_TRY(made);
    return use(made->native());
}

bool Offer::intact() const {
    if (owner_ != nullptr) {
        return !owner_->lost();
    }
    auto object = os::identify(route_.handle);
    return object && *object == route_.object;
}

umf_result_t Offer::publish(os::Handle::Native handle, const os::WatchedHandle* owner,
                            const Maker* maker) {
    withdraw();
    UMF_TRY(prepare_to_offer());
    auto object = os::identify(handle);
    UMF_TRY(object);
    auto secret = os::random_word();
    UMF_TRY(secret);
    if (*object == os::ObjectId{}) {
        auto copy = os::duplicate(handle);
        UMF_TRY(copy);
        UMF_TRY(standing_.try_claim(*copy, *secret, kStanding));
    }
    const Lock lock(offers->mutex);
    route_ = {os::process_id(),
              maker != nullptr ? Route::kOnDemand : static_cast<int32_t>(handle),
              offers->process_token,
              offers->nonce,
              *secret,
              *object};
    owner_ = owner;
    maker_ = maker;
    key = key_for(request_for(route_));
    offers->table.insert(*this);
    offers->memory_offers += what_ == Of::Memory ? 1 : 0;
    offers->relays += what_ == Of::Relay ? 1 : 0;
    return kOk;
}

void Offer::withdraw() {
    if (route_.nonce != 0) {
        standing_.leave();
        const Lock lock(offers->mutex);
        offers->table.remove(*this);
        if (what_ == Of::Memory && published() && --offers->memory_offers == 0) {
            offers->bare_blobs = false;
        }
        offers->relays -= what_ == Of::Relay && published() ? 1 : 0;
        route_ = {};
    }
}

bool Offer::published() const {
    return is_this_process(route_);
}

bool is_this_process(const Route& route) {
    return route.nonce != 0 && route.nonce == offers->nonce;
}

Result<os::Handle> fetch(const Route& route) {
    if (auto kept = PeerObject::copy_if_kept(route); !kept || *kept) {
        return kept;
    }
    if (is_this_process(route)) {
        return fetch_own(route);
    }
    if (route.handle == Route::kOnDemand) {
        return checked(os::request_handle(route.nonce, request_for(route)), route);
    }
    auto copied =
        checked(os::copy_handle_from(route.process, route.process_token, route.handle), route);
    if (copied || copied.code() == kOutOfMemory) {
        return copied;
    }
    const ErrorText why_not_copied(last_error_text());
    auto sent = checked(os::request_handle(route.nonce, request_for(route)), route);
    if (sent) {
        log::write(log::Level::Info, "used the exporter's socket: %s", why_not_copied.c_str());
        return sent;
    }
    return fail(sent.code() == kNotSupported ? copied.code() : sent.code(),
                "no route to process %u. Directly: %s. By its socket: %s", route.process,
                why_not_copied.c_str(), last_error_text());
}

} // namespace umf::ipc
