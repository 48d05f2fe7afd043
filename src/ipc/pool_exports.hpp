// The exported blocks of one pool, and the windows through which consumers map them.
//
// A window is one export by the provider. It is a whole region where the provider can export no
// less, and then keeps that region from being split or merged. Any other window pins nothing: when
// some of its memory leaves the pool it is retired, and serves only the blocks that it has.
#pragma once

#include "core/exports.hpp"
#include "core/provider.hpp"
#include "ipc/export_table.hpp"
#include "ipc/handle_format.hpp"
#include "ipc/loan.hpp"
#include "utils/hash_table.hpp"

namespace umf::ipc {

// The process's one table, made on first need.
umf_result_t provide_table() UMF_EXCLUDES(exports_mutex);
ExportTable& export_table() UMF_REQUIRES(exports_mutex);

// Destroying it ends the provider's export, so that is done with the lock released.
struct Window : TreeNode, metadata::Object, Pinned {
    Window(Provider& source, Range bounds) : provider(source) { range = bounds; }
    ~Window();

    Provider& provider;
    Vector<char> blob;
    uint64_t blob_checksum = 0;
    // Set once the provider has filled in the blob.
    ProcessStamp exported_in = ProcessStamp::none();
    ExportTable::Entry entry;
    // The secret of the table's route at that time.
    uint64_t table_secret = 0;
    // New exports may use it.
    bool current = false;
    bool revoked = false;
    size_t live_blocks = 0;
    // Its blocks, freed or not, and a fence that waits for its own holders.
    size_t users = 0;
    Link<Window> link;
};

// It stays listed after its free for as long as a peer holds it.
struct ExportedBlock : TreeNode, metadata::Object {
    // Of the handle to the block's start.
    HandleHeader header;
    Window* window = nullptr;
    // The header was good when WatchedHandle::changes() had this value.
    uint64_t checked_at = 0;
    // Somebody may come to hold it whom the only loan does not know of.
    bool shared = false;
    bool freed = false;
    List<Loan, &Loan::in_block> loans;
    uintptr_t key = 0;
    ExportedBlock* next_in_bucket = nullptr;
};

class PoolExports final : public Exports {
public:
    // With a granule of 0, windows are whole regions.
    PoolExports(size_t granule, bool wide_windows) : granule_(granule), wide_(wide_windows) {}
    ~PoolExports() override;

    Result<Owned<Fence>> end_block(uintptr_t address) override;
    bool allows_reshaping(Range region, uintptr_t address) override;
    void revoke(Range range) override;
    Stretch first_stretch(Range range) override;
    Result<Owned<Fence>> detach(Range range) override;
    Totals totals() override;

    // Windows that have ended. Declare it before taking the lock.
    struct Ended : List<Window, &Window::link> {
        ~Ended();
    };

    // Nothing for a block that is not exported, or freed.
    ExportedBlock* find(uintptr_t address) const UMF_REQUIRES(exports_mutex) {
        return made_in_.inherited() ? nullptr : live_.find(address);
    }
    const ExportedBlock* first_from(uintptr_t address) UMF_REQUIRES(exports_mutex);

    Range window_bounds(Range block, Range region) const;
    Window* find_window(Range block, Range bounds) UMF_REQUIRES(exports_mutex);
    Result<Window*> add_window(Owned<Window>& window, Ended& ended) UMF_REQUIRES(exports_mutex);
    Result<ExportedBlock*> add_block(Range block, Window& window, Ended& ended)
        UMF_REQUIRES(exports_mutex);

    // Whether the window's blob may name descriptors that the program has closed since.
    bool is_outdated(const Window& window) const UMF_REQUIRES(exports_mutex) {
        return granule_ != 0 && window.table_secret != export_table().route().secret;
    }
    // Gives a block the present route, and a window that may be another.
    static void renew(ExportedBlock& block, Window& window, Ended& ended)
        UMF_REQUIRES(exports_mutex);

    // The open hand-overs of its blocks, which end with the pool.
    List<Loan, &Loan::in_pool> hand_overs UMF_GUARDED_BY(exports_mutex);

private:
    class BlockHolders;
    class RangeHolders;

    void forget_if_inherited() UMF_REQUIRES(exports_mutex);
    ExportedBlock* first_in(Range range) UMF_REQUIRES(exports_mutex);
    void revoke_block(ExportedBlock& block, Ended& ended) UMF_REQUIRES(exports_mutex);
    void retire(Window& window, Ended& ended) UMF_REQUIRES(exports_mutex);

    const size_t granule_;
    // Windows reach well beyond their blocks, so that a consumer maps few. That suits host memory,
    // where mapping more costs nothing.
    const bool wide_;
    // A forked child's handles and holds are its parent's.
    ProcessStamp made_in_ UMF_GUARDED_BY(exports_mutex);
    AddressTree<ExportedBlock> blocks_ UMF_GUARDED_BY(exports_mutex);
    HashTable<ExportedBlock, uintptr_t> live_ UMF_GUARDED_BY(exports_mutex);
    // The current ones. They may overlap, but no two start at one address.
    AddressTree<Window> windows_ UMF_GUARDED_BY(exports_mutex);
    size_t longest_window_ UMF_GUARDED_BY(exports_mutex) = 0;
    Totals totals_ UMF_GUARDED_BY(exports_mutex);
};

} // namespace umf::ipc
