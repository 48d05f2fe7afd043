// Blocks that are found by name.
//
// The name's board has a seat for each holder, and with each seat a sheet that says how to open the
// block through that holder. A sheet counts while its seat is taken and shows its stamp, and its
// holder gives up the seat before the block. So the name is published exactly while some sheet
// counts, and no death can leave it half published. Seat 0 is the right to publish.
#pragma once

#include "ipc/board.hpp"
#include "ipc/importer.hpp"

#include <umf/ext/name.h>

namespace umf::ipc {

class NamedBlock : public umfx_named_block_t, public metadata::Object, Pinned {
public:
    enum class IfAbsent : uint8_t { Wait, Create };

    // Where it is to be created, the result has no block yet.
    static Result<Owned<NamedBlock>> open(const char* name, Opener opener, IfAbsent if_absent,
                                          Deadline deadline);
    umf_result_t publish(const void* pointer, size_t bytes, std::span<const char> text);
    umf_result_t close();

    NamedBlock() : umfx_named_block_t{} {}
    ~NamedBlock() { report_cleanup(close()); }

    struct Summary {
        std::string_view name;
        size_t size;
        bool creating;
    };
    // The visitor runs under a lock, and must not call into the library.
    static void for_each(FunctionRef<void(const Summary&)> visit);

private:
    struct All;

    Result<bool> try_holders();
    umf_result_t open_through(uint32_t seat, uint64_t stamp);
    Result<Range> open_sheet(std::span<const char> handle, FunctionRef<bool()> still_kept);
    umf_result_t become_holder(Range block, size_t bytes, std::span<const char> text);
    umf_result_t take_seat();
    void leave_seat();
    void stop_creating();

    ProcessStamp made_in_;
    SharedName name_;
    Opener opener_;
    Board board_;
    bool creating_ = false;
    os::Presence right_to_publish_;
    os::Presence presence_;
    uint32_t seat_ = 0;
    ProcessStamp seated_in_ = ProcessStamp::none();
    ExtraHold hold_;
    KeptObjects objects_;
    Vector<char> handle_;
    Vector<char> description_;
    bool listed_ = false;
    Link<NamedBlock> link_;
};

} // namespace umf::ipc
