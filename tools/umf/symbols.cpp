#include "symbols.hpp"

#include "text.hpp"

#include <cxxabi.h>
#include <dwarf.h>
#include <iostream>
#include <sstream>
#include <sys/stat.h>

namespace umf::tool {
namespace {

// Without the suffix of a version or of a compiler's clone, such as @GLIBC_2.34 or .constprop.0.
std::string demangled(const std::string& symbol) {
    const bool mangled = symbol.starts_with("_Z");
    const std::string name = symbol.substr(0, symbol.find_first_of(mangled ? "@." : "@"));
    const std::unique_ptr<char, void (*)(void*)> plain(
        mangled ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr) : nullptr, free);
    return plain ? plain.get() : name;
}

std::string name_of(Dwarf_Die& function) {
    for (const unsigned kind : {DW_AT_linkage_name, DW_AT_name}) {
        Dwarf_Attribute attribute;
        if (const char* name =
                dwarf_formstring(dwarf_attr_integrate(&function, kind, &attribute))) {
            return demangled(name);
        }
    }
    return "?";
}

Dwarf_Word number_in(Dwarf_Die& entry, unsigned kind) {
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    return dwarf_formudata(dwarf_attr(&entry, kind, &attribute), &number) == 0 ? number : 0;
}

// A file's name may be relative to where the compiler ran.
std::string path_in(Dwarf_Die& unit, const char* file) {
    Dwarf_Attribute attribute;
    const char* folder = dwarf_formstring(dwarf_attr(&unit, DW_AT_comp_dir, &attribute));
    return (std::filesystem::path(folder != nullptr && *folder == '/' ? folder : "") / file)
        .lexically_normal();
}

// Adds the functions below `scope` that have the address, innermost first. GCC puts a lambda's code
// inside a function that may lie elsewhere.
bool find_functions(Dwarf_Die scope, Dwarf_Addr address, std::vector<Dwarf_Die>& found,
                    bool anywhere) {
    Dwarf_Die child;
    for (int end = dwarf_child(&scope, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
        const int tag = dwarf_tag(&child);
        const bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        if ((is_function || tag == DW_TAG_lexical_block) && dwarf_haspc(&child, address) == 1) {
            find_functions(child, address, found, false);
            if (is_function) {
                found.push_back(child);
            }
            return true;
        }
        if ((anywhere || tag == DW_TAG_namespace) &&
            find_functions(child, address, found, anywhere)) {
            return true;
        }
    }
    return false;
}

} // namespace

Symbols::Symbols(std::string path, uint64_t written_at_ns) : path_(std::move(path)) {
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo,
                                             .section_address = dwfl_offline_section_address};
    struct stat status {};
    if (stat(path_.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
        static_cast<uint64_t>(status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec) !=
            written_at_ns) {
        if (written_at_ns != 0) {
            std::cerr << "umf: " << printable(path_)
                      << " is gone or has changed, so its frames have no names\n";
        }
        return;
    }
    session_.reset(dwfl_begin(&callbacks));
    module_ = dwfl_report_elf(session_.get(), path_.c_str(), path_.c_str(), -1, 0, true);
    dwfl_report_end(session_.get(), nullptr, nullptr);
    list_units();
}

void Symbols::list_units() {
    for (Dwarf_Die* unit = nullptr; (unit = dwfl_module_nextcu(module_, unit, &bias_));) {
        Dwarf_Addr base = 0;
        Dwarf_Addr start = 0;
        Dwarf_Addr end = 0;
        for (ptrdiff_t next = 0; (next = dwarf_ranges(unit, next, &base, &start, &end)) > 0;) {
            units_.emplace(start, *unit);
        }
    }
}

std::vector<Frame> Symbols::frames_at(uint64_t address) {
    std::vector<Frame> frames;
    Frame frame{.module = path_};
    std::vector<Dwarf_Die> functions;
    if (const auto after = units_.upper_bound(address - bias_);
        after != units_.begin() && dwarf_haspc(&std::prev(after)->second, address - bias_) == 1) {
        Dwarf_Die& unit = std::prev(after)->second;
        Dwarf_Line* line = dwarf_getsrc_die(&unit, address - bias_);
        if (const char* file = dwarf_linesrc(line, nullptr, nullptr)) {
            frame.file = path_in(unit, file);
            dwarf_lineno(line, &frame.line);
        }
        if (!find_functions(unit, address - bias_, functions, false)) {
            find_functions(unit, address - bias_, functions, true);
        }
        Dwarf_Files* files = nullptr;
        dwarf_getsrcfiles(&unit, &files, nullptr);
        for (size_t index = 0; index + 1 < functions.size(); ++index) {
            Dwarf_Die& inlined = functions[index];
            frame.function = name_of(inlined);
            frames.push_back(frame);
            const char* file =
                dwarf_filesrc(files, number_in(inlined, DW_AT_call_file), nullptr, nullptr);
            frame.file = file != nullptr ? path_in(unit, file) : "";
            frame.line = static_cast<int>(number_in(inlined, DW_AT_call_line));
        }
    }
    GElf_Off offset = 0;
    GElf_Sym symbol{};
    const char* name =
        dwfl_module_addrinfo(module_, address, &offset, &symbol, nullptr, nullptr, nullptr);
    if (name != nullptr && offset < symbol.st_size) {
        frame.function = demangled(name);
    } else if (!functions.empty()) {
        frame.function = name_of(functions.back());
    } else {
        std::ostringstream place;
        place << std::filesystem::path(path_).filename().string() << "+0x" << std::hex << address;
        frame.function = place.str();
    }
    frames.push_back(frame);
    return frames;
}

} // namespace umf::tool
