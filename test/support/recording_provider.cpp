#include "support/recording_provider.hpp"

#include <cstring>

namespace umf::test {

struct RecordingProvider::Members {
    static RecordingProvider& self(const void* state) {
        return *static_cast<RecordingProvider*>(const_cast<void*>(state));
    }

    template <class Function, class... Arguments>
    static umf_result_t forward(void* state, const Call& call, Function function,
                                Arguments... arguments) {
        const umf_result_t planned = self(state).record(call);
        return planned != kOk ? planned : function(self(state).upstream_.get(), arguments...);
    }

    static umf_result_t alloc(void* state, size_t size, size_t alignment, void** out) {
        const umf_result_t result = forward(state, {Op::kAlloc, nullptr, size, alignment},
                                            umfMemoryProviderAlloc, size, alignment, out);
        if (result == kOk) {
            const std::lock_guard lock(self(state).live_mutex_);
            self(state).live_[address_of(*out)] = size;
        }
        return result;
    }

    static umf_result_t free(void* state, void* ptr, size_t size) {
        RecordingProvider& provider = self(state);
        const umf_result_t planned = provider.record({Op::kFree, ptr, size});
        if (planned != kOk || ptr == nullptr) {
            return planned;
        }
        {
            const std::lock_guard lock(provider.live_mutex_);
            const auto found = provider.live_.find(address_of(ptr));
            if (found == provider.live_.end() || found->second != size) {
                ++provider.stray_frees_;
                return kOk;
            }
            provider.live_.erase(found);
        }
        return umfMemoryProviderFree(provider.upstream_.get(), ptr, size);
    }

    static umf_result_t split(void* state, void* ptr, size_t total, size_t first) {
        const umf_result_t result = forward(state, {Op::kSplit, ptr, total, first},
                                            umfMemoryProviderAllocationSplit, ptr, total, first);
        const std::lock_guard lock(self(state).live_mutex_);
        auto& live = self(state).live_;
        if (result == kOk && live.count(address_of(ptr)) != 0) {
            live[address_of(ptr)] = first;
            live[address_of(ptr) + first] = total - first;
        }
        return result;
    }

    static umf_result_t merge(void* state, void* low, void* high, size_t total) {
        const umf_result_t result = forward(state, {Op::kMerge, low, total, address_of(high)},
                                            umfMemoryProviderAllocationMerge, low, high, total);
        const std::lock_guard lock(self(state).live_mutex_);
        if (result == kOk && self(state).live_.erase(address_of(high)) != 0) {
            self(state).live_[address_of(low)] = total;
        }
        return result;
    }

    static void add_required(umf_memory_provider_ops_t& ops) {
        ops.initialize = [](const void* params, void** state) {
            *state = &self(params);
            return self(params).record({Op::kInitialize});
        };
        ops.finalize = [](void* state) { return self(state).record({Op::kFinalize}); };
        ops.alloc = alloc;
        ops.free = free;
        ops.get_last_native_error = [](void* state, const char** message, int32_t* code) {
            *message = "recorded";
            *code = kNativeCode;
            return self(state).record({Op::kNativeError});
        };
        ops.get_recommended_page_size = [](void* state, size_t size, size_t* out) {
            return forward(state, {Op::kRecommendedPage, nullptr, size},
                           umfMemoryProviderGetRecommendedPageSize, size, out);
        };
        ops.get_min_page_size = [](void* state, const void* ptr, size_t* out) {
            return forward(state, {Op::kMinPage, ptr}, umfMemoryProviderGetMinPageSize, ptr, out);
        };
        ops.get_name = [](void* state, const char** name) {
            *name = "recording";
            return state != nullptr ? self(state).record({Op::kName}) : kOk;
        };
        ops.get_cache_line_size = [](void* state, size_t* out) {
            return forward(state, {Op::kCacheLine}, umfMemoryProviderGetCacheLineSize, out);
        };
    }

    static void add_ipc(umf_memory_provider_ops_t& ops) {
        ops.ext_get_ipc_handle_size = [](void* state, size_t* out) {
            return forward(state, {Op::kIpcSize}, umfMemoryProviderGetIPCHandleSize, out);
        };
        ops.ext_get_ipc_handle = [](void* state, const void* ptr, size_t size, void* blob) {
            return forward(state, {Op::kIpcGet, ptr, size}, umfMemoryProviderGetIPCHandle, ptr,
                           size, blob);
        };
        ops.ext_put_ipc_handle = [](void* state, void* blob) {
            return forward(state, {Op::kIpcPut}, umfMemoryProviderPutIPCHandle, blob);
        };
        ops.ext_open_ipc_handle = [](void* state, void* blob, void** out) {
            return forward(state, {Op::kIpcOpen}, umfMemoryProviderOpenIPCHandle, blob, out);
        };
        ops.ext_close_ipc_handle = [](void* state, void* ptr, size_t size) {
            return forward(state, {Op::kIpcClose, ptr, size}, umfMemoryProviderCloseIPCHandle, ptr,
                           size);
        };
    }

    static void add_extensions(umf_memory_provider_ops_t& ops) {
        ops.ext_purge_lazy = [](void* state, void* ptr, size_t size) {
            return forward(state, {Op::kPurgeLazy, ptr, size}, umfMemoryProviderPurgeLazy, ptr,
                           size);
        };
        ops.ext_purge_force = [](void* state, void* ptr, size_t size) {
            return forward(state, {Op::kPurgeForce, ptr, size}, umfMemoryProviderPurgeForce, ptr,
                           size);
        };
        ops.ext_allocation_split = split;
        ops.ext_allocation_merge = merge;
        ops.ext_ctl = [](void* state, umf_ctl_query_source_t, const char* path, void* argument,
                         size_t size, umf_ctl_query_type_t kind, va_list) {
            self(state).ctl_path = path;
            return self(state).record({Op::kCtl, argument, size, static_cast<size_t>(kind)});
        };
        ops.ext_get_allocation_properties = [](void* state, const void* ptr,
                                               umf_memory_property_id_t id, void* out) {
            std::memcpy(out, &self(state).property_value, sizeof(uint32_t));
            return self(state).record({Op::kProperty, ptr, 0, static_cast<size_t>(id)});
        };
        ops.ext_get_allocation_properties_size = [](void* state, umf_memory_property_id_t id,
                                                    size_t* out) {
            *out = sizeof(uint32_t);
            return self(state).record({Op::kPropertySize, nullptr, 0, static_cast<size_t>(id)});
        };
    }
};

umf_memory_provider_ops_t RecordingProvider::ops() {
    umf_memory_provider_ops_t table{};
    table.version = UMF_PROVIDER_OPS_VERSION_CURRENT;
    Members::add_required(table);
    Members::add_ipc(table);
    Members::add_extensions(table);
    return table;
}

umf_memory_provider_ops_t RecordingProvider::ops_without_split() {
    umf_memory_provider_ops_t table = ops();
    table.ext_allocation_split = nullptr;
    table.ext_allocation_merge = nullptr;
    return table;
}

Provider RecordingProvider::create(const umf_memory_provider_ops_t& table) {
    Provider provider = make_provider(&table, this);
    take_calls();
    return provider;
}

std::map<uintptr_t, size_t> RecordingProvider::live() const {
    const std::lock_guard lock(live_mutex_);
    return live_;
}

size_t RecordingProvider::live_bytes() const {
    size_t bytes = 0;
    for (const auto& [address, size] : live()) {
        bytes += size;
    }
    return bytes;
}

size_t RecordingProvider::stray_frees() const {
    const std::lock_guard lock(live_mutex_);
    return stray_frees_;
}

} // namespace umf::test
