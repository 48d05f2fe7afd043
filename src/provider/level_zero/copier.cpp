#include "provider/level_zero/copier.hpp"

namespace umf::level_zero {

umf_result_t Copier::destroy(ze_command_list_handle_t list) const {
    return list != nullptr ? check(ze_.zeCommandListDestroy(list), "destroy a command list") : kOk;
}

template <class Append>
umf_result_t Copier::run(const char* action, Append append) {
    if (place_.device == nullptr || ze_.zeCommandListCreateImmediate == nullptr ||
        ze_.zeCommandListDestroy == nullptr || ze_.zeCommandListAppendMemoryFill == nullptr ||
        ze_.zeCommandListAppendMemoryCopy == nullptr) {
        return fail(kNotSupported, "to %s takes a device, and a loader with command lists", action);
    }
    ze_command_list_handle_t list = idle_.exchange(nullptr);
    if (list == nullptr) {
        const ze_command_queue_desc_t queue{.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                            .mode = ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS};
        UMF_TRY(
            check(ze_.zeCommandListCreateImmediate(place_.context, place_.device, &queue, &list),
                  "create a command list"));
    }
    const umf_result_t result = check(append(list), action);
    report_cleanup(destroy(idle_.exchange(list)));
    return result;
}

umf_result_t Copier::fill_with_zeros(Range range) {
    return run("fill memory", [&](ze_command_list_handle_t list) {
        const uint8_t zero = 0;
        return ze_.zeCommandListAppendMemoryFill(list, range.pointer(), &zero, sizeof zero,
                                                 range.size, nullptr, 0, nullptr);
    });
}

umf_result_t Copier::copy(void* to, const void* from, size_t size) {
    return run("copy memory", [&](ze_command_list_handle_t list) {
        return ze_.zeCommandListAppendMemoryCopy(list, to, from, size, nullptr, 0, nullptr);
    });
}

} // namespace umf::level_zero
