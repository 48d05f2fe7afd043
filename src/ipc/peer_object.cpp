#include "ipc/peer_object.hpp"

#include "utils/function_ref.hpp"
#include "utils/mutex.hpp"

namespace umf::ipc {
namespace {

constinit Mutex mutex;
constinit Immortal<os::WatchedHandle> nothing_lent;

} // namespace

struct PeerObject::Entry : metadata::Object {
    HashKey key;
    Entry* next_in_bucket = nullptr;
    Route route;
    // It changes only under the lock, and while there are no loans.
    os::WatchedHandle handle;
    size_t shares UMF_GUARDED_BY(mutex) = 0;
    size_t loans UMF_GUARDED_BY(mutex) = 0;
    // The process was running short when it was fetched.
    bool closes_after_use UMF_GUARDED_BY(mutex) = false;
    Link<Entry> in_open;
};

struct PeerObject::Cache {
    static void close(Entry& entry) UMF_REQUIRES(mutex) {
        if (entry.handle.assigned()) {
            open.remove(entry);
            --open_count;
            report_cleanup(entry.handle.close());
        }
    }

    static bool close_if(FunctionRef<bool(const Entry&)> chosen) UMF_REQUIRES(mutex) {
        const size_t before = open_count;
        for (Entry& entry : open) {
            if (entry.loans == 0 && chosen(entry)) {
                close(entry);
            }
        }
        return open_count != before;
    }

    static void keep(Entry& entry, os::Handle handle) UMF_REQUIRES(mutex) {
        close(entry);
        const uint64_t quarter = os::handle_limit() / 4;
        // The system gives out the lowest free number.
        entry.closes_after_use = static_cast<uint64_t>(handle.native()) >= 3 * quarter;
        const uint64_t most = entry.closes_after_use ? 0 : quarter;
        for (Entry& oldest : open) {
            if (open_count < most) {
                break;
            }
            if (oldest.loans == 0) {
                close(oldest);
            }
        }
        entry.handle.reset(std::move(handle));
        open.push_back(entry);
        ++open_count;
    }

    static Loan lend(Entry& entry) UMF_REQUIRES(mutex) {
        open.remove(entry);
        open.push_back(entry);
        ++entry.loans;
        Loan loan;
        loan.entry_.reset(&entry);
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
        Cache::close(*entry);
    }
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
    return entry_->handle.get() ? Cache::lend(*entry_) : Loan();
}

Result<PeerObject::Loan> PeerObject::borrow() const {
    if (Loan loan = borrow_if_open(); loan.entry_) {
        return loan;
    }
    auto fetched = fetch(entry_->route);
    UMF_TRY(fetched);
    const Lock lock(mutex);
    // Another thread may have been quicker, or may still have the one that was lost.
    for (Backoff backoff; entry_->loans != 0 && entry_->handle.lost();) {
        const Unlock unlocked(mutex);
        backoff.pause();
    }
    if (entry_->loans == 0) {
        Cache::keep(*entry_, std::move(*fetched));
    }
    return Cache::lend(*entry_);
}

bool PeerObject::close_all() {
    const Lock lock(mutex);
    return Cache::close_if([](const Entry& /*entry*/) { return true; });
}

void PeerObject::close_all_from(uint64_t exporter_nonce) {
    const Lock lock(mutex);
    Cache::close_if([&](const Entry& entry) { return entry.route.nonce == exporter_nonce; });
}

} // namespace umf::ipc
