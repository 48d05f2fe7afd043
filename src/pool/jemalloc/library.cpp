#include "pool/jemalloc/library.hpp"

#include "utils/os/library.hpp"
#include "utils/os/system.hpp"

#include <algorithm>

namespace umf::jemalloc {
namespace {

// By default a pool takes no more than this share of all arenas.
constexpr size_t kLeastDefaultPools = 128;
constexpr size_t kArenasPerCpu = 4;

struct Api {
    decltype(&je_mallocx) allocate = nullptr;
    decltype(&je_dallocx) deallocate = nullptr;
    decltype(&je_nallocx) size_class = nullptr;
    decltype(&je_mallctl) control = nullptr;
    ptrdiff_t default_decay = 0;
    size_t arenas_for_pools = 0;
    // It never merges extents that came from two calls of a hook.
    bool keeps_loans_apart = false;
};

// What "experimental.arenas_create_ext" reads; the public header lacks it.
struct ArenaConfig {
    extent_hooks_t* hooks;
    bool metadata_use_hooks;
};

constinit Mutex mutex;
constinit std::atomic<bool> loaded{false};
constinit Api api;
constinit size_t reserved_arenas = 0;
constinit List<ExtentArena, &ExtentArena::link> spare_arenas;

umf_result_t check(int error, const char* name) {
    return error == 0 ? kOk
                      : fail(kOutOfResources, "jemalloc refused %s with error %d", name, error);
}

template <class Value>
umf_result_t read(const Api& from, const char* name, Value& value) {
    size_t size = sizeof value;
    return check(from.control(name, &value, &size, nullptr, 0), name);
}

umf_result_t command(unsigned arena, const char* leaf, void* value, size_t size) {
    Text<63> name;
    name.append("arena.%u.%s", arena, leaf);
    return check(api.control(name.c_str(), nullptr, nullptr, value, size), name.c_str());
}

umf_result_t load() {
    if (loaded.load(std::memory_order_acquire)) {
        return kOk;
    }
    auto library = os::Library::load_bundled(UMF_WITH_JEMALLOC);
    UMF_TRY(library);
    Api found;
    if (!library->find("localmallocx", found.allocate) ||
        !library->find("localdallocx", found.deallocate) ||
        !library->find("localnallocx", found.size_class) ||
        !library->find("localmallctl", found.control)) {
        return fail(kMissingDependency, "%s is no jemalloc with the prefix \"local\"",
                    UMF_WITH_JEMALLOC);
    }
    unsigned own_arenas = 0;
    UMF_TRY(read(found, "arenas.narenas", own_arenas));
    UMF_TRY(read(found, "arenas.dirty_decay_ms", found.default_decay));
    UMF_TRY(read(found, "opt.retain", found.keeps_loans_apart));
    found.arenas_for_pools = kMostArenas - std::min<size_t>(own_arenas, kMostArenas);
    const Lock lock(mutex);
    if (!loaded.load(std::memory_order_relaxed)) {
        api = found;
        loaded.store(true, std::memory_order_release);
    }
    return kOk;
}

} // namespace

umf_result_t Reservation::make(size_t wanted) {
    UMF_TRY(load());
    const size_t usual =
        std::min(kArenasPerCpu * os::online_cpu_count(), api.arenas_for_pools / kLeastDefaultPools);
    const Lock lock(mutex);
    const size_t left = api.arenas_for_pools - reserved_arenas;
    const size_t count = wanted != 0 ? wanted : std::max<size_t>(std::min(usual, left / 2), 1);
    if (count > left) {
        return fail(kOutOfResources,
                    "jemalloc has %zu arenas left, and the pool needs %zu; destroy other jemalloc "
                    "pools, or give each fewer arenas",
                    left, count);
    }
    reserved_arenas += count;
    count_ = count;
    return kOk;
}

Reservation::~Reservation() {
    const Lock lock(mutex);
    reserved_arenas -= count_;
}

size_t size_class_for(size_t size) {
    return api.size_class(size, 0);
}

void deallocate(void* block) {
    const os::KeepLastError kept;
    api.deallocate(block, MALLOCX_TCACHE_NONE);
}

// A hook answers true for failure. With no hooks for committing or purging, jemalloc never touches
// the memory.
ExtentArena::ExtentArena() : extent_hooks_t{} {
    // jemalloc first asks for an uncommitted reserve that it would keep until the arena's end.
    // Refused that, it asks for just the extent that it needs.
    alloc = [](extent_hooks_t* hooks, void* place, size_t size, size_t alignment, bool* zero,
               bool* commit, unsigned /*arena*/) {
        return place == nullptr && *commit && !*zero ? from(hooks).lend(size, alignment) : nullptr;
    };
    dalloc = [](extent_hooks_t* hooks, void* base, size_t size, bool /*committed*/,
                unsigned /*arena*/) {
        ExtentArena& self = from(hooks);
        if (self.store_ != nullptr) {
            report_cleanup(self.loans_.take_back(*self.store_, {address_of(base), size}));
            self.lent_bytes_.fetch_sub(size);
        }
        return false;
    };
    // These two run under jemalloc's locks, and have nothing to record.
    split = [](extent_hooks_t*, void*, size_t, size_t, size_t, bool, unsigned) { return false; };
    merge = [](extent_hooks_t*, void*, size_t, void*, size_t, bool, unsigned) {
        return !api.keeps_loans_apart;
    };
}

void* ExtentArena::lend(size_t size, size_t alignment) {
    auto base = loans_.lend(*store_, size, alignment);
    refusal_ = base.code();
    lent_bytes_.fetch_add(base ? size : 0);
    return pointer_to(base.value_or(0));
}

Result<ExtentArena*> ExtentArena::acquire(heap::Arena& store) {
    Owned<ExtentArena> arena;
    {
        const Lock lock(mutex);
        arena.reset(spare_arenas.pop_front());
    }
    if (!arena) {
        arena.reset(new ExtentArena);
        if (!arena) {
            return kOutOfMemory;
        }
        constexpr const char* kCreate = "experimental.arenas_create_ext";
        ArenaConfig config{arena.get(), false};
        size_t size = sizeof index_;
        UMF_TRY(
            check(api.control(kCreate, &arena->index_, &size, &config, sizeof config), kCreate));
    }
    arena->store_ = &store;
    return arena.release();
}

void ExtentArena::retire() {
    const bool reset = purge() == kOk && set_decay(api.default_decay) == kOk;
    store_ = nullptr;
    loans_.forget();
    // One that still knows an extent, as after a fork in mid-call, would hand it to the next pool.
    if (reset && lent_bytes_ == 0) {
        const Lock lock(mutex);
        spare_arenas.push_front(*this);
    }
}

Result<void*> ExtentArena::allocate(size_t size, size_t alignment) {
    const int flags =
        MALLOCX_ARENA(index_) | MALLOCX_TCACHE_NONE | MALLOCX_LG_ALIGN(std::countr_zero(alignment));
    if (void* block = api.allocate(size, flags)) {
        return block;
    }
    const umf_result_t refusal = refusal_;
    return refusal != kOk ? refusal : fail(kOutOfMemory, "jemalloc has no %zu bytes", size);
}

umf_result_t ExtentArena::purge() {
    return command(index_, "purge", nullptr, 0);
}

umf_result_t ExtentArena::set_decay(ptrdiff_t milliseconds) {
    return command(index_, "dirty_decay_ms", &milliseconds, sizeof milliseconds);
}

} // namespace umf::jemalloc
