// libgcc reads the unwind tables. The shared library has a copy of its own, with which no code is
// ever registered: the program's may call malloc under the lock that unwinding would then need.
#include "utils/os/call_stack.hpp"

#include "utils/hash.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>
#include <unwind.h>

namespace umf::os {
namespace {

size_t unwind_in_full(uint64_t* addresses, size_t room) {
    struct Walk {
        uint64_t* next;
        uint64_t* end;
    } walk{addresses, addresses + room};
    const auto visit = [](_Unwind_Context* frame, void* context) {
        Walk& walk = *static_cast<Walk*>(context);
        int interrupted = 0;
        const uintptr_t address = _Unwind_GetIPInfo(frame, &interrupted);
        if (address == 0 || walk.next == walk.end) {
            return _URC_END_OF_STACK;
        }
        // Readers step back from each address, to get into the call.
        *walk.next++ = address + (interrupted != 0 ? 1 : 0);
        return _URC_NO_REASON;
    };
    _Unwind_Backtrace(visit, &walk);
    return static_cast<size_t>(walk.next - addresses);
}

#ifdef __x86_64__

// Reading the tables takes some 1,500 instructions a frame. So what they say of each return address
// is remembered, and a frame that has been seen before takes about 40.

constexpr unsigned kFramePointer = 6;
constexpr unsigned kStackPointer = 7;
constexpr unsigned kReturnAddress = 16;

// What libgcc's __frame_state_for fills in; its layout has been frozen since GCC 3.
struct FrameState {
    enum How : char { Unsaved, AtOffset, LastWithAValue = 5 };

    void* unused[2];
    long frame_offset;
    long arguments_size;
    long offsets[kReturnAddress + 2];
    unsigned short frame_register;
    unsigned short return_column;
    How saved[kReturnAddress + 2];
};

// Only the static libgcc has it.
extern "C" [[gnu::weak]] FrameState* describe_frame(void*, FrameState*) asm("__frame_state_for");

// How to get from a frame to its caller's. The caller's stack pointer is `words` above a register.
struct alignas(8) Step {
    enum Kind : uint8_t { Unknown, FromStackPointer, FromFramePointer, Outermost, Unusual };

    uint32_t tag;
    uint16_t words;
    // How many words below that the caller's frame pointer is kept; 0 if in its register.
    uint8_t frame_pointer_slot;
    Kind kind;
};

constexpr unsigned kStepBits = 14;
constinit std::atomic<Step> known_steps[1U << kStepBits];

UMF_NOINLINE Step look_up_step(uintptr_t address, uint32_t tag) {
    FrameState state{};
    if (_Unwind_FindEnclosingFunction(pointer_to(address)) == nullptr ||
        describe_frame(pointer_to(address - 1), &state) == nullptr ||
        state.return_column != kReturnAddress) {
        return {tag, 0, 0, Step::Unusual};
    }
    if (state.saved[kReturnAddress] > FrameState::LastWithAValue) {
        return {tag, 0, 0, Step::Outermost};
    }
    const bool from_frame = state.frame_register == kFramePointer;
    const bool kept = state.saved[kFramePointer] != FrameState::Unsaved;
    const Step step{tag, static_cast<uint16_t>(state.frame_offset / 8),
                    static_cast<uint8_t>(kept ? -state.offsets[kFramePointer] / 8 : 0),
                    from_frame ? Step::FromFramePointer : Step::FromStackPointer};
    const bool says_it_all =
        (from_frame || state.frame_register == kStackPointer) &&
        step.words * 8L == state.frame_offset &&
        state.saved[kStackPointer] == FrameState::Unsaved &&
        state.saved[kReturnAddress] == FrameState::AtOffset &&
        state.offsets[kReturnAddress] == -8 &&
        (!kept || (state.saved[kFramePointer] == FrameState::AtOffset &&
                   step.frame_pointer_slot * -8L == state.offsets[kFramePointer]));
    return says_it_all ? step : Step{tag, 0, 0, Step::Unusual};
}

// The code is a part of the key, since another library may be loaded where one has been.
Step step_at(uintptr_t address) {
    uint64_t code = 0;
    std::memcpy(&code, pointer_to(address & ~uintptr_t{7}), sizeof code);
    const uint64_t hash = mix(address ^ (code * kGoldenRatio));
    std::atomic<Step>& known = known_steps[hash >> (64 - kStepBits)];
    Step step = known.load(std::memory_order_relaxed);
    if (step.tag != static_cast<uint32_t>(hash) || step.kind == Step::Unknown) [[unlikely]] {
        step = look_up_step(address, static_cast<uint32_t>(hash));
        known.store(step, std::memory_order_relaxed);
    }
    return step;
}

// 0 if a frame is unusual, such as a signal's.
UMF_NOINLINE size_t unwind_quickly(uint64_t* addresses, size_t room) {
    if (describe_frame == nullptr) {
        return 0;
    }
    const auto* stack = static_cast<const uintptr_t*>(__builtin_frame_address(0)) + 2;
    uintptr_t frame = stack[-2];
    size_t count = 0;
    while (count < room && stack[-1] != 0) {
        const Step step = step_at(addresses[count++] = stack[-1]);
        if (step.kind >= Step::Outermost) {
            return step.kind == Step::Outermost ? count : 0;
        }
        if (step.kind == Step::FromFramePointer) {
            stack = static_cast<const uintptr_t*>(pointer_to(frame));
        }
        stack += step.words;
        frame = step.frame_pointer_slot != 0 ? *(stack - step.frame_pointer_slot) : frame;
    }
    return count;
}

#else

size_t unwind_quickly(uint64_t* /*addresses*/, size_t /*room*/) {
    return 0;
}

#endif

} // namespace

size_t capture_call_stack(uint64_t* addresses, size_t room) {
    const size_t count = unwind_quickly(addresses, room);
    return count != 0 ? count : unwind_in_full(addresses, room);
}

LoadedCode loaded_code_at(uintptr_t address) {
#ifdef DLFO_STRUCT_HAS_EH_DBASE
    dl_find_object found;
    if (_dl_find_object(pointer_to(address), &found) != 0) {
        return {};
    }
    const uintptr_t start = address_of(found.dlfo_map_start);
    return {{start, address_of(found.dlfo_map_end) - start},
            found.dlfo_link_map->l_addr,
            found.dlfo_link_map->l_name};
#else
    LoadedCode code{{address, 0}};
    const auto search = [](dl_phdr_info* object, size_t /*size*/, void* context) {
        LoadedCode& code = *static_cast<LoadedCode*>(context);
        for (size_t index = 0; index < object->dlpi_phnum && code.range.size == 0; ++index) {
            const auto& header = object->dlpi_phdr[index];
            const Range segment{object->dlpi_addr + header.p_vaddr, header.p_memsz};
            if (header.p_type == PT_LOAD && segment.contains(code.range.base)) {
                code = {segment, object->dlpi_addr, object->dlpi_name};
            }
        }
        return code.range.size != 0 ? 1 : 0;
    };
    dl_iterate_phdr(search, &code);
    return code;
#endif
}

uint64_t locate_file_of(const LoadedCode& code, FilePath& path) {
    char found[1024] = {};
    if (*code.name == '\0' && readlink("/proc/self/exe", found, sizeof found - 1) > 0) {
        path.assign(found);
    } else if (*code.name != '/' && getcwd(found, sizeof found) != nullptr) {
        path.append("%s/%s", found, code.name);
    } else {
        path.assign(code.name);
    }
    struct stat status {};
    return stat(path.c_str(), &status) == 0
               ? static_cast<uint64_t>(status.st_mtim.tv_sec * 1'000'000'000 +
                                       status.st_mtim.tv_nsec)
               : 0;
}

} // namespace umf::os
