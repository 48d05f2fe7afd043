#include "proxy/heap.hpp"

#include "proxy/next.hpp"
#include "proxy/tiers.hpp"

#include <umf.h>
#include <umf/ext/error.h>

#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <link.h>
#include <sys/uio.h>
#include <unistd.h>

namespace umf::proxy {

constinit Heap heap;
constinit thread_local bool is_binding = false;

namespace {

// In a forked child, before any handler can replace the heap, glibc rewrites its streams, its
// name-service state and other threads' keys. They must not be in memory that the parent shares,
// and all are smaller than this.
constexpr size_t kLargestForkState = 2 * kKiB;

Range code_of_c_library() {
    Range code{reinterpret_cast<uintptr_t>(&gnu_get_libc_version), 0};
    const auto search = [](dl_phdr_info* object, size_t /*size*/, void* context) {
        Range& wanted = *static_cast<Range*>(context);
        for (size_t index = 0; index < object->dlpi_phnum; ++index) {
            const auto& header = object->dlpi_phdr[index];
            const Range segment{object->dlpi_addr + header.p_vaddr, header.p_memsz};
            if (header.p_type == PT_LOAD && segment.contains(wanted.base)) {
                wanted = segment;
                return 1;
            }
        }
        return 0;
    };
    dl_iterate_phdr(search, &code);
    return code;
}

// Whether the program, or a library before this one, defines a function that hides ours.
bool is_hidden(const char* name) {
    void* chosen = dlsym(RTLD_DEFAULT, name);
    Dl_info theirs{};
    Dl_info ours{};
    void* symbol = nullptr;
    // A program at a fixed address has a stub for each function whose address it takes.
    return !heap.c_library.contains(address_of(chosen)) &&
           dladdr1(chosen, &theirs, &symbol, RTLD_DL_SYMENT) != 0 && dladdr(&heap, &ours) != 0 &&
           theirs.dli_fbase != ours.dli_fbase && symbol != nullptr &&
           static_cast<const ElfW(Sym)*>(symbol)->st_shndx != SHN_UNDEF;
}

void make_way_for_programs_malloc() {
    // In the order of Door.
    const bool hidden[] = {is_hidden("malloc"), is_hidden("calloc"), is_hidden("realloc"), false};
    const bool takes_blocks = is_hidden("free") || hidden[static_cast<size_t>(Door::Realloc)];
    for (size_t door = 0; door < std::size(hidden); ++door) {
        heap.shut[door] = takes_blocks && !hidden[door];
        if (takes_blocks || hidden[door]) {
            heap.c_library = {0, SIZE_MAX};
        }
    }
}

// The count is never given back, so a program's own umfInit and umfTearDown leave the heap alone.
void hold_library() {
    static constinit std::atomic<bool> held{false};
    if (!held.exchange(true)) {
        check(umfInit());
    }
}

void set_up() {
    const char* variable = secure_getenv("UMF_PROXY");
    const Settings settings = read_settings(variable != nullptr ? variable : "");
    const auto is_shared = [&](const Settings::Tier& tier) {
        return settings.pages != Settings::Pages::Private || !tier.folder.empty();
    };
    const bool shared =
        std::any_of(std::begin(settings.tiers), std::end(settings.tiers), is_shared);
    heap.threshold = settings.threshold;
    heap.c_library = code_of_c_library();
    heap.c_library_threshold = shared ? kLargestForkState : 0;
    make_way_for_programs_malloc();
    next::find_all();
    hold_library();
    umf_memory_pool_handle_t pool = create_pool(settings);
    // A library of another release still serves every request, through its own calls. The fast path
    // has only the first tier's blocks.
    if (umfxPoolGetFastPath(pool, umf::heap::FastPath::kVersion, &heap.borrowed) ==
            UMF_RESULT_SUCCESS &&
        !is_shared(settings.tiers[0]) && heap.threshold == 0 &&
        std::count(std::begin(heap.shut), std::end(heap.shut), true) == 0) {
        heap.for_new_blocks = heap.borrowed.path;
    }
    if (umfxThreadBytesUntilSample() != nullptr) {
        std::swap(heap.for_new_blocks, heap.for_counted_blocks);
        heap.borrowed.path.writable = false;
    }
    heap.pool.store(pool, std::memory_order_release);
}

UMF_AT_LOAD(set_up)

} // namespace

void say(const char* reason, const char* detail) {
    const auto part = [](const char* text) {
        return iovec{const_cast<char*>(text), std::strlen(text)};
    };
    const iovec parts[] = {part("libumf_proxy: "), part(reason), part(detail), part("\n")};
    [[maybe_unused]] const ssize_t written = writev(STDERR_FILENO, parts, std::size(parts));
}

void check(umf_result_t result) {
    if (result != UMF_RESULT_SUCCESS) {
        give_up("cannot make the heap: ", umfxLastErrorText());
    }
}

void give_up(const char* reason, const char* detail) {
    say(reason, detail);
    _exit(255);
}

} // namespace umf::proxy

// What pthread_atfork calls. libumf's handlers must be registered first, and so run closest to the
// fork: any other may allocate, or write to a heap that is still the parent's.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] int __register_atfork(void (*before)(), void (*parent)(),
                                                                void (*child)(), void* object) {
    if (!umfxThreadHoldsLock()) {
        umf::proxy::hold_library();
    }
    return umf::proxy::next::register_atfork(before, parent, child, object);
}
