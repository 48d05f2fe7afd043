#include "core/params.hpp"
#include "topology/memspace.hpp"

#include <umf/ext/topology.h>

using namespace umf;

umf_result_t umfMemtargetGetType(umf_const_memtarget_handle_t target, umf_memtarget_type_t* type) {
    return target && type ? Result(UMF_MEMTARGET_TYPE_NUMA).store(type) : fail_null();
}

umf_result_t umfMemtargetGetId(umf_const_memtarget_handle_t target, unsigned* id) {
    return target && id ? Result(target->id).store(id) : fail_null();
}

umf_result_t umfMemtargetGetCapacity(umf_const_memtarget_handle_t target, size_t* capacity) {
    if (target == nullptr || capacity == nullptr) {
        return fail_null();
    }
    auto node = topology::find_node(target->id);
    UMF_TRY(node);
    *capacity = (*node)->capacity;
    return kOk;
}

umf_result_t umfxMemtargetGetAttribute(umf_const_memtarget_handle_t target,
                                       umfx_memtarget_attribute_t attribute, uint64_t* value) {
    if (target == nullptr || value == nullptr) {
        return fail_null();
    }
    auto node = topology::find_node(target->id);
    UMF_TRY(node);
    // By attribute.
    const std::optional<uint64_t> facts[] = {(*node)->cpu_count, (*node)->bandwidth.value,
                                             (*node)->latency.value};
    const unsigned index = number_of(attribute);
    if (index >= std::size(facts)) {
        return fail(kInvalidArgument, "unknown attribute %u", index);
    }
    if (!facts[index]) {
        return refuse(kNotSupported, "the platform does not publish this figure");
    }
    *value = *facts[index];
    return kOk;
}
