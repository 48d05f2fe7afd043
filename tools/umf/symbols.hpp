// Functions, files and lines for addresses, by elfutils.
#pragma once

#include "heap_profile.hpp"

#include <elfutils/libdwfl.h>

#include <memory>

namespace umf::tool {

// Of one program or library.
class Symbols {
public:
    // It uses none from a file that has been written since, and warns.
    Symbols(std::string path, uint64_t written_at_ns);

    // For an address in the file: the functions that were inlined there, and then the one they were
    // inlined into.
    std::vector<Frame> frames_at(uint64_t address);

private:
    void list_units();

    std::string path_;
    std::unique_ptr<Dwfl, void (*)(Dwfl*)> session_{nullptr, dwfl_end};
    Dwfl_Module* module_ = nullptr;
    // By where each of their ranges starts. Clang writes no such index.
    std::map<uint64_t, Dwarf_Die> units_;
    Dwarf_Addr bias_ = 0;
};

} // namespace umf::tool
