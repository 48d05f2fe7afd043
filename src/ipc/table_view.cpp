#include "ipc/table_view.hpp"

#include "utils/os/presence.hpp"
#include "utils/os/shared_object.hpp"

#include <bit>

namespace umf::ipc {
namespace {

uint64_t size_for(uint64_t end) {
    return std::bit_ceil(std::max<uint64_t>(end, table::kSmallestSize));
}

} // namespace

umf_result_t fail_damaged_table() {
    return fail(kInvalidArgument, "the table of exports is damaged: some process wrote over it");
}

umf_result_t TableView::map_up_to(const os::WatchedHandle& object, uint64_t end) {
    const os::Handle& handle = object.get();
    if (!handle) {
        return refuse(kOutOfResources, "the descriptor of the table of exports was closed");
    }
    const uint64_t size = size_for(end);
    auto present_size = os::object_size(handle);
    UMF_TRY(present_size);
    if (size > std::min(*present_size, table::kLargestSize)) {
        return fail_damaged_table();
    }
    UMF_TRY(os::Mapping::of(handle, {.size = size}).store(&mapping_));
    size_ = size;
    return kOk;
}

Result<table::Array> TableView::allocate(const os::WatchedHandle& object, uint32_t words) {
    table::Array array{header().lines_used, words};
    while (true) {
        const uint64_t end = round_up(end_of(array), table::kLineSize);
        if (end > table::kLargestSize || array.line == 0) {
            return fail_damaged_table();
        }
        if (end > size_) {
            UMF_TRY(os::grow_object(object.get(), size_for(end)));
            UMF_TRY(map_up_to(object, end));
        }
        if (header().lines_used.compare_exchange_strong(
                array.line, static_cast<uint32_t>(end / table::kLineSize))) {
            return array;
        }
    }
}

Result<uint32_t> TableView::find_holder(const os::WatchedHandle& object,
                                        FunctionRef<Result<bool>(uint32_t)> accepts) {
    size_t seen = 0;
    for (uint32_t line = header().first_holder; line != 0; line = holder(line).next) {
        UMF_TRY(reach(object, {line, kHolderWords}));
        if (++seen > size_ / table::kLineSize) {
            return fail_damaged_table();
        }
        auto accepted = accepts(line);
        UMF_TRY(accepted);
        if (*accepted) {
            return line;
        }
    }
    return 0U;
}

} // namespace umf::ipc
