// The descriptors that this process has fetched from exporters. They are only a cache: mappings and
// holds do without them, and one that was closed, by us or by the program, is fetched again.
// All of them together take a quarter of the process's limit at most, and none of its last quarter.
#pragma once

#include "ipc/offer.hpp"
#include "utils/function_ref.hpp"

namespace umf::ipc {

// Whether the process had used three quarters of its descriptors when it got this one.
bool is_among_last(const os::Handle& handle, uint64_t limit = os::handle_limit());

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
    struct EndKeeping {
        void operator()(Entry* entry) const;
    };

public:
    // Keeps the descriptor open, for a part of one call. It must not outlive its share.
    class Loan {
    public:
        // Never assigned, if nothing was lent.
        const os::WatchedHandle& handle() const;
        // What handle().get() gave when it was lent. It is good until the program next runs.
        const os::Handle& checked() const { return *checked_; }

    private:
        friend class PeerObject;
        std::unique_ptr<Entry, EndLoan> entry_;
        const os::Handle* checked_ = nullptr;
    };

    // Takes the descriptor out of the cache's reach, for memory that must open when its exporter no
    // longer answers. Meanwhile fetch() gives copies of it.
    class Kept {
    public:
        const Route& route() const;
        const os::WatchedHandle& handle() const;
        // A route to this process's copy. Call serve_exports() before it leaves the library.
        Result<Route> relay() const;

    private:
        friend class PeerObject;
        std::unique_ptr<Entry, EndKeeping> entry_;
    };
    using Obtain = FunctionRef<Result<os::Handle>()>;

    static Result<PeerObject> of(const Route& route);

    // `obtain` is called, with no lock held, unless the descriptor is here already.
    static Result<Kept> keep(const Route& route, Obtain obtain);
    // Empty if it is not kept.
    static Result<os::Handle> copy_if_kept(const Route& route);

    // May wait for the exporter, for a bounded time.
    Result<Loan> borrow() const;
    Loan borrow_if_open() const;

    // Closes what is neither on loan nor kept, and tells whether there was any.
    static bool close_all();

private:
    Result<Loan> borrow(Obtain obtain) const;

    std::unique_ptr<Entry, EndShare> entry_;
};

} // namespace umf::ipc
