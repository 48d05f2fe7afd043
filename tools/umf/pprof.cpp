// pprof's profile.proto. The enumerations are its messages' field numbers.
#include "heap_profile.hpp"

#include <protozero/pbf_writer.hpp>
#include <zlib.h>

#include <cmath>

namespace umf::tool {
namespace {

using Message = protozero::pbf_writer;

enum Profile {
    kSampleType = 1,
    kSample = 2,
    kMapping = 3,
    kLocation = 4,
    kFunction = 5,
    kStringTable = 6,
    kPeriodType = 11,
    kPeriod = 12
};
enum Sample { kLocationIds = 1, kValues = 2, kLabel = 3 };
enum Mapping { kModuleName = 5, kHasFunctions = 7, kHasFiles = 8, kHasLines = 9, kHasInlined = 10 };
enum Location { kMappingId = 2, kLine = 4 };
enum Function { kName = 2, kSystemName = 3, kFileName = 4 };
constexpr protozero::pbf_tag_type kId = 1;

// Numbers things from 1, and has each written when it is first seen.
template <class Key>
class Table {
public:
    template <class Write>
    int64_t id_of(const Key& key, Write write) {
        const auto [entry, is_new] = ids_.emplace(key, ids_.size() + 1);
        if (is_new) {
            write(entry->second);
        }
        return entry->second;
    }

private:
    std::map<Key, int64_t> ids_;
};

// A ValueType, a Label or a Line.
void add_pair(Message& parent, protozero::pbf_tag_type field, int64_t first, int64_t second) {
    Message pair(parent, field);
    pair.add_int64(1, first);
    pair.add_int64(2, second);
}

std::string gzip(std::string bytes) {
    constexpr int kWindowAndGzip = MAX_WBITS + 16;
    z_stream stream{};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, kWindowAndGzip, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
        throw std::bad_alloc();
    }
    std::string packed(deflateBound(&stream, bytes.size()), '\0');
    stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
    stream.avail_in = static_cast<uInt>(bytes.size());
    stream.next_out = reinterpret_cast<Bytef*>(packed.data());
    stream.avail_out = static_cast<uInt>(packed.size());
    const bool ended = deflate(&stream, Z_FINISH) == Z_STREAM_END;
    packed.resize(stream.total_out);
    if (deflateEnd(&stream) != Z_OK || !ended || stream.total_in != bytes.size()) {
        throw std::runtime_error("cannot compress the profile");
    }
    return packed;
}

bool is_library(const std::filesystem::path& module) {
    return (module.filename().string() + '.').find(".so.") != std::string::npos;
}

class Encoder {
public:
    explicit Encoder(const HeapProfile& profile) {
        Message(strings_).add_string(kStringTable, "");
        add_pair(root_, kSampleType, text("inuse_objects"), text("count"));
        add_pair(root_, kSampleType, text("inuse_space"), text("bytes"));
        add_pair(root_, kPeriodType, text("space"), text("bytes"));
        root_.add_uint64(kPeriod, profile.interval);
        // pprof takes the first mapping for the program.
        for (const Frame& frame : profile.frames()) {
            if (!frame.module.empty() && !is_library(frame.module)) {
                mapping_of(frame.module);
            }
        }
        for (size_t place = 0; place < profile.frames().size(); ++place) {
            add_location(place + 1, profile.frames()[place]);
        }
        for (const auto& [site, amount] : profile.ranking()) {
            Message sample(root_, kSample);
            for (const uint32_t place : site.stack) {
                sample.add_uint64(kLocationIds, place + 1);
            }
            sample.add_int64(kValues, std::llround(amount.blocks));
            sample.add_int64(kValues, std::llround(amount.bytes));
            add_pair(sample, kLabel, text("pool"), text(site.pool));
        }
    }

    std::string bytes() const { return body_ + strings_; }

private:
    int64_t text(const std::string& value) {
        const auto write = [&](int64_t) { Message(strings_).add_string(kStringTable, value); };
        return value.empty() ? 0 : texts_.id_of(value, write);
    }

    int64_t mapping_of(const std::string& module) {
        return modules_.id_of(module, [&](int64_t module_id) {
            Message mapping(root_, kMapping);
            mapping.add_int64(kId, module_id);
            mapping.add_int64(kModuleName, text(module));
            // So that pprof looks for no symbols.
            for (const Mapping known : {kHasFunctions, kHasFiles, kHasLines, kHasInlined}) {
                mapping.add_bool(known, true);
            }
        });
    }

    void add_location(uint64_t id, const Frame& frame) {
        const int64_t module = mapping_of(frame.module);
        const int64_t function =
            functions_.id_of({frame.function, frame.file}, [&](int64_t new_id) {
                Message message(root_, kFunction);
                message.add_int64(kId, new_id);
                message.add_int64(kName, text(frame.function));
                message.add_int64(kSystemName, text(frame.function));
                message.add_int64(kFileName, text(frame.file));
            });
        Message location(root_, kLocation);
        location.add_uint64(kId, id);
        location.add_int64(kMappingId, module);
        add_pair(location, kLine, function, frame.line);
    }

    std::string body_;
    std::string strings_;
    Message root_{body_};
    Table<std::string> texts_;
    Table<std::string> modules_;
    Table<std::pair<std::string, std::string>> functions_;
};

} // namespace

std::string as_pprof(const HeapProfile& profile) {
    return gzip(Encoder(profile).bytes());
}

} // namespace umf::tool
