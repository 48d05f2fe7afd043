// The descriptors that this process has fetched from exporters. They are only a cache: mappings and
// holds do without them, and one that was closed, by us or by the program, is fetched again.
// All of them together take a quarter of the process's limit at most, and none of its last quarter.
#pragma once

#include "ipc/offer.hpp"

namespace umf::ipc {

// A share in the cache's entry for one offered object. The last share closes the descriptor.
class PeerObject {
    struct Entry;
    struct Cache;
    struct EndShare {
        void operator()(Entry* entry) const;
    };
    struct EndLoan {
        void operator()(Entry* entry) const;
    };

public:
    // Keeps the descriptor open, for a part of one call. It must not outlive its share.
    class Loan {
    public:
        // Never assigned, if nothing was lent.
        const os::WatchedHandle& handle() const;

    private:
        friend class PeerObject;
        std::unique_ptr<Entry, EndLoan> entry_;
    };

    static Result<PeerObject> of(const Route& route);

    // May wait for the exporter, for a bounded time.
    Result<Loan> borrow() const;
    Loan borrow_if_open() const;

    // These close what is not on loan. The first tells whether there was any.
    static bool close_all();
    static void close_all_from(uint64_t exporter_nonce);

private:
    std::unique_ptr<Entry, EndShare> entry_;
};

} // namespace umf::ipc
