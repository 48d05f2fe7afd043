// How descriptors travel between processes. The exporter offers one; the consumer follows the
// offer's route, by copying it out of the exporter where it may, and else through the socket.
#pragma once

#include "utils/function_ref.hpp"
#include "utils/hash_table.hpp"
#include "utils/os/presence.hpp"
#include "utils/os/shared_object.hpp"

namespace umf::ipc {

// Part of the handle format.
struct Route {
    // In place of a descriptor's number: the exporter keeps none, and its socket makes one.
    static constexpr int32_t kOnDemand = -1;

    uint32_t process = 0;
    int32_t handle = 0;
    uint64_t process_token = 0;
    // Random; stands for the exporting process, and is renewed after fork.
    uint64_t nonce = 0;
    // Random; stands for the offer, and must be shown to the socket.
    uint64_t secret = 0;
    os::ObjectId object;
};

// Does not own the descriptor, which must stay open for as long as it is offered.
class Offer : Pinned {
public:
    enum class Of : uint8_t { Memory, ExportTable, Relay };

    // Gives a new descriptor of one object at each call, in any thread.
    struct Maker {
        virtual Result<os::Handle> make_handle() const = 0;

    protected:
        ~Maker() = default;
    };

    constexpr Offer() = default;
    constexpr explicit Offer(Of what) : what_(what) {}
    ~Offer() { withdraw(); }

    // The owner must stay where it is meanwhile. Once it is lost, peers are refused.
    umf_result_t publish(const os::WatchedHandle& owner);
    // For a handle that a driver owns.
    umf_result_t publish(os::Handle::Native handle) { return publish(handle, nullptr, nullptr); }
    // Needs can_offer_on_demand(). The sample is one of the maker's, and may be closed afterwards.
    umf_result_t publish(const Maker& maker, const os::Handle& sample) {
        return publish(sample.native(), nullptr, &maker);
    }
    void withdraw();

    // False again in a forked child.
    bool published() const;
    const Route& route() const { return route_; }

    // Passes on a descriptor that stands for what was offered, or fails.
    umf_result_t lend(FunctionRef<umf_result_t(os::Handle::Native)> use) const;

    HashKey key;
    Offer* next_in_bucket = nullptr;

private:
    umf_result_t publish(os::Handle::Native handle, const os::WatchedHandle* owner,
                         const Maker* maker);
    bool intact() const;

    Of what_ = Of::Memory;
    Route route_;
    const os::WatchedHandle* owner_ = nullptr;
    const Maker* maker_ = nullptr;
    // Where the system can't identify the object, as with a GPU driver's on Windows, this shows a
    // consumer that the offer still stood after it had made its copy.
    os::Presence standing_;
};

// Gives the process its nonce, as the first publish does.
umf_result_t prepare_to_offer();

// The socket and its thread exist while peers may ask for something: while pools have exports that
// can be opened, while another's descriptor is relayed, and from a blob that a provider gave
// straight to a client until no memory is offered any more.
// The two that serve may start the thread, so hold no lock.
void set_exports_live(bool live);
umf_result_t serve_exports();
umf_result_t serve_bare_blob();

// False if the user wants the program to have no thread of ours.
bool threads_are_allowed();

// Whether there is a socket to ask. Call prepare_to_offer() first.
bool can_offer_on_demand();

// The nonce that this process's routes carry.
Result<uint64_t> exporter_nonce();

// Gives a descriptor of the very object that was offered. Takes a bounded time.
Result<os::Handle> fetch(const Route& route);

bool is_this_process(const Route& route);

} // namespace umf::ipc
