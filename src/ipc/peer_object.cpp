#include "ipc/peer_object.hpp"

#include "utils/mutex.hpp"

namespace umf::ipc {
namespace {

constinit Mutex mutex;
constinit Immortal<os::WatchedHandle> nothing_lent;

} // namespace

// The system gives out the lowest free number.
bool is_among_last(const os::Handle& handle, uint64_t limit) {
    return static_cast<uint64_t>(handle.native()) >= limit / 4 * 3;
}

struct PeerObject::Entry : metadata::Object {
    HashKey key;
    Entry* next_in_bucket = nullptr;
    Route route;
    // It changes only under the lock, and while there are no loans.
    os::WatchedHandle handle;
    size_t shares UMF_GUARDED_BY(mutex) = 0;
    size_t loans UMF_GUARDED_BY(mutex) = 0;
    size_t keepers UMF_GUARDED_BY(mutex) = 0;
    Offer relay UMF_GUARDED_BY(mutex){Offer::Of::Relay};
    // The process was running short when it was fetched.
    bool closes_after_use UMF_GUARDED_BY(mutex) = false;
    Link<Entry> in_open;
};

struct PeerObject::Cache {
    static void close(Entry& entry) UMF_REQUIRES(mutex) {
        if (entry.handle.assigned()) {
            entry.relay.withdraw();
            open.remove(entry);
            --open_count;
            report_cleanup(entry.handle.close());
        }
    }

    static void close_if_unused(Entry& entry) UMF_REQUIRES(mutex) {
        if (entry.loans == 0 && entry.keepers == 0) {
            close(entry);
        }
    }

    static void keep(Entry& entry, os::Handle handle) UMF_REQUIRES(mutex) {
        close(entry);
        const uint64_t limit = os::handle_limit();
        entry.closes_after_use = is_among_last(handle, limit);
        const uint64_t most = entry.closes_after_use ? 0 : limit / 4;
        for (Entry& oldest : open) {
            if (open_count < most) {
                break;
            }
            close_if_unused(oldest);
        }
        entry.handle.reset(std::move(handle));
        open.push_back(entry);
        ++open_count;
    }

    static Loan lend(Entry& entry, const os::Handle& checked) UMF_REQUIRES(mutex) {
        open.remove(entry);
        open.push_back(entry);
        ++entry.loans;
        Loan loan;
        loan.entry_.reset(&entry);
        loan.checked_ = &checked;
        return loan;
    }

    // The borrowers were other threads.
    static void forget_loans() UMF_UNCHECKED_LOCKS {
        for (Entry& entry : open) {
            entry.loans = 0;
        }
    }

    static constinit inline Immortal<HashTable<Entry>> entries UMF_GUARDED_BY(mutex);
    // The least recently borrowed first.
    static constinit inline List<Entry, &Entry::in_open> open UMF_GUARDED_BY(mutex);
    static constinit inline size_t open_count UMF_GUARDED_BY(mutex) = 0;
    static constinit inline ForkHandler fork_handler{.in_child = forget_loans};
};

void PeerObject::EndShare::operator()(Entry* entry) const {
    // Closing an object's last descriptor frees its memory, which takes long.
    Owned<Entry> unused;
    const Lock lock(mutex);
    if (--entry->shares == 0) {
        if (entry->handle.assigned()) {
            Cache::open.remove(*entry);
            --Cache::open_count;
        }
        Cache::entries->remove(*entry);
        unused.reset(entry);
    }
}

void PeerObject::EndLoan::operator()(Entry* entry) const {
    const Lock lock(mutex);
    if (--entry->loans == 0 && entry->closes_after_use) {
        Cache::close_if_unused(*entry);
    }
}

void PeerObject::EndKeeping::operator()(Entry* entry) const {
    const std::unique_ptr<Entry, EndShare> share(entry);
    const Lock lock(mutex);
    if (--entry->keepers == 0) {
        entry->relay.withdraw();
    }
}

const Route& PeerObject::Kept::route() const {
    return entry_->route;
}

const os::WatchedHandle& PeerObject::Kept::handle() const {
    return entry_->handle;
}

Result<Route> PeerObject::Kept::relay() const {
    UMF_TRY(prepare_to_offer());
    const Lock lock(mutex);
    UMF_TRY(entry_->relay.published() ? entry_->handle.check()
                                      : entry_->relay.publish(entry_->handle));
    return entry_->relay.route();
}

Result<PeerObject::Kept> PeerObject::keep(const Route& route, Obtain obtain) {
    auto share = of(route);
    UMF_TRY(share);
    auto loan = share->borrow(obtain);
    UMF_TRY(loan);
    const Lock lock(mutex);
    Kept kept;
    kept.entry_.reset(share->entry_.release());
    ++kept.entry_->keepers;
    return kept;
}

Result<os::Handle> PeerObject::copy_if_kept(const Route& route) {
    const Lock lock(mutex);
    const Entry* entry = Cache::entries->find({route.nonce, route.secret});
    if (entry == nullptr || entry->keepers == 0 || !entry->handle.get()) {
        return os::Handle();
    }
    return os::duplicate(entry->handle.get().native());
}

const os::WatchedHandle& PeerObject::Loan::handle() const {
    return entry_ ? entry_->handle : *nothing_lent;
}

Result<PeerObject> PeerObject::of(const Route& route) {
    on_fork(Cache::fork_handler);
    const HashKey key{route.nonce, route.secret};
    const Lock lock(mutex);
    Entry* entry = Cache::entries->find(key);
    if (entry == nullptr) {
        auto made = make<Entry>();
        UMF_TRY(made);
        entry = made->release();
        entry->key = key;
        entry->route = route;
        Cache::entries->insert(*entry);
    }
    ++entry->shares;
    PeerObject share;
    share.entry_.reset(entry);
    return share;
}

PeerObject::Loan PeerObject::borrow_if_open() const {
    const Lock lock(mutex);
    const os::Handle& checked = entry_->handle.get();
    return checked ? Cache::lend(*entry_, checked) : Loan();
}

Result<PeerObject::Loan> PeerObject::borrow() const {
    return borrow([&] { return fetch(entry_->route); });
}

Result<PeerObject::Loan> PeerObject::borrow(Obtain obtain) const {
    if (Loan loan = borrow_if_open(); loan.entry_) {
        return loan;
    }
    auto fetched = obtain();
    UMF_TRY(fetched);
    const Lock lock(mutex);
    // Another thread may have been quicker, or may still have the one that was lost.
    for (Backoff backoff; entry_->loans != 0 && entry_->handle.lost();) {
        const Unlock unlocked(mutex);
        backoff.pause();
    }
    if (entry_->loans == 0 && !entry_->handle.get()) {
        Cache::keep(*entry_, std::move(*fetched));
    }
    return Cache::lend(*entry_, entry_->handle.get());
}

bool PeerObject::close_all() {
    const Lock lock(mutex);
    const size_t before = Cache::open_count;
    for (Entry& entry : Cache::open) {
        Cache::close_if_unused(entry);
    }
    return Cache::open_count != before;
}

} // namespace umf::ipc
