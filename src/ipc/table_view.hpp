#pragma once

#include "ipc/table_layout.hpp"
#include "utils/function_ref.hpp"
#include "utils/os/memory.hpp"

namespace umf::ipc {

// One process's mapping of an export table. Whatever is given the object may move the mapping, so
// keep lines and not addresses. The object is used only if the mapping or the table must grow.
class TableView {
public:
    // Makes sure that these are in the table and mapped.
    umf_result_t reach(const os::WatchedHandle& object, table::Array array) {
        const uint64_t end = end_of(array);
        return end <= size_ ? kOk : map_up_to(object, end);
    }

    // Zeroed, and reached.
    Result<table::Array> allocate(const os::WatchedHandle& object, uint32_t words);

    // The first record that `accepts` says true of, or 0. Each is reached before it is shown.
    Result<uint32_t> find_holder(const os::WatchedHandle& object,
                                 FunctionRef<Result<bool>(uint32_t line)> accepts);

    table::Header& header() const { return *at<table::Header>(0); }
    table::Holder& holder(uint32_t line) const { return *at<table::Holder>(line); }
    table::Word* words(table::Array array) const { return at<table::Word>(array.line); }

    // For a ticket that has been reached. True for only one caller.
    bool redeem(const table::Ticket& ticket) const {
        uint64_t serial = ticket.serial;
        if (!word_of(ticket).compare_exchange_strong(serial, 0)) {
            return false;
        }
        --header().hand_overs;
        return true;
    }
    table::Word& word_of(const table::Ticket& ticket) const {
        return words({ticket.line, 0})[ticket.word];
    }

    static constexpr uint32_t kHolderWords = sizeof(table::Holder) / sizeof(table::Word);
    static constexpr table::Array kHeader{0, sizeof(table::Header) / sizeof(table::Word)};

private:
    static uint64_t end_of(table::Array array) {
        return array.line * table::kLineSize + array.words * sizeof(table::Word);
    }

    template <class T>
    T* at(uint32_t line) const {
        return static_cast<T*>(
            pointer_to(address_of(mapping_.address()) + line * table::kLineSize));
    }

    umf_result_t map_up_to(const os::WatchedHandle& object, uint64_t end);

    os::Mapping mapping_;
    size_t size_ = 0;
};

umf_result_t fail_damaged_table();

} // namespace umf::ipc
