// The functions that ours hide: those of the next library in link order that has them.
#pragma once

#include <atomic>
#include <cstddef>

namespace umf::proxy::next {

// Ends the process if there is none.
void* find(const char* name);

template <class Result, class... Parameters>
class Function {
public:
    constexpr explicit Function(const char* name) : name_(name) {}

    // Looked up on first use, since other libraries' constructors may run before ours.
    auto get() {
        void* address = address_.load(std::memory_order_relaxed);
        if (address == nullptr) [[unlikely]] {
            address = find(name_);
            address_.store(address, std::memory_order_relaxed);
        }
        return reinterpret_cast<Result (*)(Parameters...)>(address);
    }

    Result operator()(Parameters... arguments) { return get()(arguments...); }

private:
    const char* name_;
    std::atomic<void*> address_{nullptr};
};

using Handler = void (*)();

inline constinit Function<void*, size_t> malloc{"malloc"};
inline constinit Function<void*, size_t, size_t> calloc{"calloc"};
inline constinit Function<void*, void*, size_t> realloc{"realloc"};
inline constinit Function<void*, size_t, size_t> memalign{"memalign"};
inline constinit Function<void, void*> free{"free"};
inline constinit Function<size_t, void*> usable_size{"malloc_usable_size"};
inline constinit Function<int, Handler, Handler, Handler, void*> register_atfork{
    "__register_atfork"};

// A lookup takes the loader's lock, which is safe at load and may not be later.
void find_all();

} // namespace umf::proxy::next
