#include "core/builtin_provider.hpp"

#include "core/call_context.hpp"

namespace umf {
namespace {

BuiltinProvider& self(void* state) {
    return *static_cast<BuiltinProvider*>(state);
}

} // namespace

BuiltinProvider* BuiltinProvider::behind(const umf_memory_provider_ops_t& ops, void* state) {
    return ops.alloc == Members::alloc && ops.free == Members::free ? &self(state) : nullptr;
}

bool BuiltinProvider::answers_control(const umf_memory_provider_ops_t& ops) {
    return ops.ext_ctl == Members::control;
}

bool BuiltinProvider::exports_parts(const umf_memory_provider_ops_t& ops) {
    return ops.ext_get_ipc_handle == Members::get_ipc_blob;
}

bool BuiltinProvider::is_for_ledger(const ctl::Query& query) {
    return query.is("stats.allocated_memory") || query.is("stats.peak_memory") ||
           query.is("stats.peak_memory.reset");
}

umf_result_t BuiltinProvider::unsupported(const char* operation) const {
    return fail(kNotSupported, "provider \"%s\" does not support %s", name(), operation);
}

umf_result_t BuiltinProvider::purge_lazy(void* /*pointer*/, size_t /*size*/) {
    return unsupported("lazy purging");
}

umf_result_t BuiltinProvider::purge_force(void* /*pointer*/, size_t /*size*/) {
    return unsupported("forced purging");
}

umf_result_t BuiltinProvider::merge(void* /*lower*/, void* /*upper*/, size_t /*total*/) {
    return unsupported("merging");
}

umf_result_t BuiltinProvider::split(void* /*pointer*/, size_t /*total*/, size_t /*first*/) {
    return unsupported("splitting");
}

umf_result_t BuiltinProvider::fill_with_zeros(Range /*range*/) {
    return unsupported("filling memory that the host can't write");
}

umf_result_t BuiltinProvider::copy(void* /*to*/, const void* /*from*/, size_t /*size*/) {
    return unsupported("copying memory that the host can't write");
}

Result<size_t> BuiltinProvider::ipc_blob_size() {
    return unsupported("IPC");
}

umf_result_t BuiltinProvider::get_ipc_blob(const void* /*pointer*/, size_t /*size*/,
                                           void* /*blob*/) {
    return unsupported("IPC");
}

umf_result_t BuiltinProvider::put_ipc_blob(void* /*blob*/) {
    return unsupported("IPC");
}

Result<void*> BuiltinProvider::open_ipc_blob(void* /*blob*/) {
    return unsupported("IPC");
}

umf_result_t BuiltinProvider::close_ipc_mapping(void* /*pointer*/, size_t /*size*/) {
    return unsupported("IPC");
}

umf_result_t BuiltinProvider::property(const void* /*pointer*/, umf_memory_property_id_t /*id*/,
                                       void* /*out*/) {
    return unsupported("properties");
}

Result<size_t> BuiltinProvider::property_size(umf_memory_property_id_t /*id*/) {
    return unsupported("properties");
}

umf_result_t BuiltinProvider::Members::finalize(void* state) {
    const Owned<BuiltinProvider> provider(static_cast<BuiltinProvider*>(state));
    return provider ? provider->finalize() : fail_null();
}

umf_result_t BuiltinProvider::Members::alloc(void* state, size_t size, size_t alignment,
                                             void** out) {
    return self(state).is_parents() ? refuse_parents_memory()
                                    : self(state).alloc(size, alignment).store(out);
}

umf_result_t BuiltinProvider::Members::free(void* state, void* pointer, size_t size) {
    if (pointer == nullptr) {
        return kOk;
    }
    if (!self(state).is_parents() &&
        !(KeepContents::requested() && self(state).traits().persistent)) {
        return self(state).free(pointer, size);
    }
    UMF_TRY(self(state).keep({address_of(pointer), size}));
    if (ThreadState* thread = this_thread()) {
        ++thread->context.frees_kept;
    }
    return kOk;
}

umf_result_t BuiltinProvider::Members::last_native_error(void* state, const char** message,
                                                         int32_t* code) {
    return message && code ? self(state).last_native_error(message, code) : fail_null();
}

umf_result_t BuiltinProvider::Members::cache_line_size(void* state, size_t* out) {
    *out = self(state).cache_line_size();
    return kOk;
}

umf_result_t BuiltinProvider::Members::purge_lazy(void* state, void* pointer, size_t size) {
    return self(state).is_parents() ? refuse_parents_memory()
                                    : self(state).purge_lazy(pointer, size);
}

umf_result_t BuiltinProvider::Members::purge_force(void* state, void* pointer, size_t size) {
    return self(state).is_parents() ? refuse_parents_memory()
                                    : self(state).purge_force(pointer, size);
}

umf_result_t BuiltinProvider::Members::get_ipc_blob(void* state, const void* pointer, size_t size,
                                                    void* blob) {
    return self(state).is_parents() ? refuse_parents_memory()
                                    : self(state).get_ipc_blob(pointer, size, blob);
}

umf_result_t BuiltinProvider::Members::property(void* state, const void* pointer,
                                                umf_memory_property_id_t id, void* out) {
    return out != nullptr ? self(state).property(pointer, id, out) : fail_null();
}

umf_result_t BuiltinProvider::Members::property_size(void* state, umf_memory_property_id_t id,
                                                     size_t* out) {
    return out != nullptr ? self(state).property_size(id).store(out) : fail_null();
}

umf_result_t BuiltinProvider::Members::control(void* state, umf_ctl_query_source_t source,
                                               const char* path, void* argument, size_t size,
                                               umf_ctl_query_type_t kind, va_list rest) {
    if (state == nullptr || path == nullptr) {
        return fail_null();
    }
    BuiltinProvider& provider = self(state);
    const ctl::Query query(source, path, argument, size, kind, rest);
    if (query.is("post_initialize")) {
        return query.check_run();
    }
    return is_for_ledger(query) ? refuse(kNotSupported, "only the provider's handle has statistics")
                                : provider.control(query);
}

} // namespace umf
