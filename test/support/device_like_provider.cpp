#include "support/device_like_provider.hpp"

#include "support/minimal_provider.hpp"
#include "support/system.hpp"

namespace umf::test {
namespace {

DeviceLikeProvider& device(void* state) {
    return *static_cast<DeviceLikeProvider*>(state);
}

template <class Ignored>
umf_result_t report_page(void* /*state*/, Ignored /*subject*/, size_t* out) {
    *out = DeviceLikeProvider::kPage;
    return kOk;
}

} // namespace

DeviceLikeProvider::DeviceLikeProvider(size_t capacity, size_t address_space)
    : capacity_(capacity), address_space_(address_space),
      reservation_(map_pages(address_space, Access::kNone)) {}

Provider DeviceLikeProvider::create(std::shared_ptr<void> owner) {
    umf_memory_provider_ops_t ops = minimal_provider_ops();
    ops.alloc = [](void* state, size_t size, size_t alignment, void** out) {
        return device(state).allocate(size, alignment, out);
    };
    ops.free = [](void* state, void* ptr, size_t size) {
        return ptr != nullptr ? device(state).free(address_of(ptr), size) : kOk;
    };
    ops.ext_allocation_split = [](void* state, void* ptr, size_t total, size_t first) {
        return device(state).split(address_of(ptr), total, first);
    };
    ops.ext_allocation_merge = [](void* state, void* low, void* high, size_t total) {
        return device(state).merge(address_of(low), address_of(high), total);
    };
    ops.get_recommended_page_size = report_page<size_t>;
    ops.get_min_page_size = report_page<const void*>;
    ops.get_cache_line_size = [](void*, size_t* out) {
        *out = 128;
        return kOk;
    };
    return make_provider(&ops, this, std::move(owner));
}

DeviceLikeProvider::Usage DeviceLikeProvider::usage() const {
    const std::lock_guard lock(mutex_);
    return usage_;
}

umf_result_t DeviceLikeProvider::allocate(size_t size, size_t alignment, void** out) {
    const std::lock_guard lock(mutex_);
    ++usage_.allocations;
    if (size == 0 || size > address_space_ || alignment > address_space_) {
        return kOom;
    }
    const size_t bytes = round_up(size, kPage);
    const size_t step = std::max(alignment, kPage);
    const uintptr_t first = address_of(reservation_.get());
    uintptr_t start = round_up(first, step);
    for (const auto& [address, taken] : live_) {
        if (start + bytes <= address) {
            break;
        }
        start = std::max(start, round_up(address + taken, step));
    }
    if (bytes > capacity_ - usage_.bytes || start + bytes > first + address_space_) {
        return kOom;
    }
    live_[start] = size;
    usage_.bytes += bytes;
    usage_.peak_bytes = std::max(usage_.peak_bytes, usage_.bytes);
    *out = pointer_to(start);
    return kOk;
}

umf_result_t DeviceLikeProvider::free(uintptr_t address, size_t size) {
    const std::lock_guard lock(mutex_);
    const auto found = live_.find(address);
    if (found == live_.end() || (size != 0 && size != found->second)) {
        return kArg;
    }
    ++usage_.frees;
    usage_.bytes -= round_up(found->second, kPage);
    live_.erase(found);
    return kOk;
}

umf_result_t DeviceLikeProvider::split(uintptr_t address, size_t total, size_t first) {
    const std::lock_guard lock(mutex_);
    const auto found = live_.find(address);
    if (found == live_.end() || found->second != total || first % kPage != 0) {
        return kArg;
    }
    found->second = first;
    live_[address + first] = total - first;
    return kOk;
}

umf_result_t DeviceLikeProvider::merge(uintptr_t low, uintptr_t high, size_t total) {
    const std::lock_guard lock(mutex_);
    const auto lower = live_.find(low);
    const auto upper = live_.find(high);
    if (lower == live_.end() || upper == live_.end() || low + lower->second != high ||
        lower->second + upper->second != total) {
        return kArg;
    }
    lower->second = total;
    live_.erase(upper);
    return kOk;
}

} // namespace umf::test
