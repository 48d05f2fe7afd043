// From the records that the library keeps to a HeapProfile. Nothing that is read is trusted.
#include "heap_profile.hpp"
#include "observe/profile_layout.hpp"
#include "symbols.hpp"
#include "text.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <unordered_map>

namespace umf::tool {
namespace {

namespace fs = std::filesystem;
using profile::Record;

template <size_t kSize>
std::string text_in(const char (&field)[kSize]) {
    return {field, strnlen(field, kSize)};
}

template <class Plain>
bool read(std::istream& file, Plain& into) {
    return static_cast<bool>(file.read(reinterpret_cast<char*>(&into), sizeof into));
}

// The library may be linked statically, and then only names tell.
bool is_allocators(const Frame& frame) {
    const std::string module = fs::path(frame.module).filename();
    return module.starts_with("libumf.so") || module.starts_with("libumf_proxy.so") ||
           frame.function.starts_with("umf::") || frame.function.starts_with("umfPool") ||
           frame.function.starts_with("umfx") || frame.function.starts_with("operator new");
}

bool is_standard_librarys(const Frame& frame) {
    return frame.file.find("/include/c++/") != std::string::npos;
}

class Reader {
public:
    explicit Reader(HeapProfile& profile) : profile_(profile) {}

    bool add(const fs::path& path) {
        std::ifstream file(path, std::ios::binary);
        profile::Header header{};
        if (!read(file, header) || header.signature != profile::kSignature) {
            return false;
        }
        profile_.interval = std::max<uint64_t>(header.interval, 1);
        profile_.dropped += header.dropped;
        profile_.subject = "process " + std::to_string(header.process) + " (" +
                           fs::path(text_in(header.command)).filename().string() + ')';
        modules_.clear();
        places_.clear();
        std::map<std::pair<std::string, std::vector<uint64_t>>, Amount> stacks;
        for (Record record; read(file, record);) {
            if (record.length > sizeof record.sample ||
                record.stored_checksum != record.right_checksum()) {
                continue;
            }
            if (record.kind == Record::OfModule) {
                modules_[record.module.number] = {text_in(record.module.path),
                                                  record.module.written_at_ns};
            } else if (record.length >= offsetof(profile::Sample, frames)) {
                const profile::Sample& sample = record.sample;
                const size_t depth = (record.length - offsetof(profile::Sample, frames)) / 8;
                count(sample.size,
                      stacks[{text_in(sample.pool), {sample.frames, sample.frames + depth}}]);
            }
        }
        for (const auto& [raw, amount] : stacks) {
            profile_.add({raw.first, named(raw.second)}, amount);
        }
        return true;
    }

private:
    using ModuleFile = std::pair<std::string, uint64_t>;

    // A sample stands for as many blocks as were passed over, on average, to choose it.
    void count(uint64_t size, Amount& amount) const {
        const auto bytes = static_cast<double>(std::max<uint64_t>(size, 1));
        const double blocks = -1 / std::expm1(-bytes / static_cast<double>(profile_.interval));
        amount = {amount.bytes + blocks * bytes, amount.blocks + blocks, amount.samples + 1};
    }

    std::vector<uint32_t> named(const std::vector<uint64_t>& addresses) {
        std::vector<uint32_t> stack;
        for (const uint64_t address : addresses) {
            const std::vector<uint32_t>& places = places_of(address);
            if (!stack.empty() || !is_allocators(profile_.frames()[places.back()])) {
                stack.insert(stack.end(), places.begin(), places.end());
            }
        }
        // Of a container's layers, only the one that the program called says anything.
        const auto caller = std::find_if(stack.begin(), stack.end(), [&](uint32_t place) {
            return !is_standard_librarys(profile_.frames()[place]);
        });
        return {caller != stack.begin() ? std::prev(caller) : caller, stack.end()};
    }

    const std::vector<uint32_t>& places_of(uint64_t frame) {
        std::vector<uint32_t>& places = places_[frame];
        if (places.empty()) {
            const ModuleFile& file = modules_[frame >> profile::kAddressBits];
            Symbols& symbols = symbols_.try_emplace(file, file.first, file.second).first->second;
            // The byte before a return address is in the call.
            const uint64_t address = (frame - 1) & ((uint64_t{1} << profile::kAddressBits) - 1);
            for (const Frame& found : symbols.frames_at(address)) {
                places.push_back(profile_.place_of(found));
            }
        }
        return places;
    }

    HeapProfile& profile_;
    std::map<ModuleFile, Symbols> symbols_;
    // These are for one process.
    std::map<uint64_t, ModuleFile> modules_;
    std::unordered_map<uint64_t, std::vector<uint32_t>> places_;
};

} // namespace

bool read_records(const std::vector<fs::path>& files, HeapProfile& profile) {
    Reader reader(profile);
    const auto count = std::count_if(files.begin(), files.end(),
                                     [&](const fs::path& file) { return reader.add(file); });
    if (count > 1) {
        profile.subject = std::to_string(count) + " processes";
    }
    return count != 0;
}

} // namespace umf::tool
