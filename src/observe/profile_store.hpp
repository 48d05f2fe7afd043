// Keeps a profile's records where another process can read them. Nothing is ever read back but to
// be copied, so no damage to them can hurt this process. The caller serialises all use.
#pragma once

#include "observe/profile_layout.hpp"
#include "utils/os/call_stack.hpp"
#include "utils/os/shared_object.hpp"
#include "utils/vector.hpp"

namespace umf::profile {

class Store : Pinned {
public:
    // In shared memory if `folder` is empty. Otherwise in a file, which outlasts the process.
    umf_result_t open(const char* folder, size_t interval);

    // Gives the record's place.
    Result<uint32_t> add(Record& record);
    void remove(uint32_t place);

    // What to put above kAddressBits for this code; 0 if there is no room to describe it.
    uint64_t number_of(const os::LoadedCode& code);

private:
    struct KnownModule {
        uintptr_t base;
        uint64_t name_hash;
    };

    static size_t bytes_for(size_t capacity) { return sizeof(Header) + capacity * sizeof(Record); }
    Header& header() { return *static_cast<Header*>(mapping_.address()); }
    Record& record_at(size_t place) { return reinterpret_cast<Record*>(&header() + 1)[place]; }

    Result<os::Handle> open_object();
    umf_result_t provide(size_t capacity);
    umf_result_t make_room();

    // Empty for shared memory.
    os::FilePath path_;
    os::UninheritedHandle object_;
    os::Mapping mapping_;
    size_t capacity_ = 0;
    size_t additions_ = 0;
    // It has room for every place.
    Vector<uint32_t> vacant_;
    Vector<KnownModule> modules_;
};

} // namespace umf::profile
