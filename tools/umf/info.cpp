#include "child.hpp"
#include "commands.hpp"
#include "gpus.hpp"
#include "json.hpp"
#include "text.hpp"

#include <umf/experimental/memspace.h>
#include <umf/ext/huge_pages.h>
#include <umf/ext/topology.h>
#include <umf/pools/pool_jemalloc.h>

#include <filesystem>
#include <iostream>
#include <set>

namespace umf::tool {
namespace {

namespace fs = std::filesystem;

// Empty if the folder is not there.
std::set<fs::path> entries_of(const fs::path& folder) {
    std::error_code absent;
    return {fs::directory_iterator(folder, absent), fs::directory_iterator()};
}

Json number_in(const fs::path& file) {
    const Json number = Json::parse(first_line_of(file), nullptr, false);
    return number.is_number() ? number : Json();
}

// The chosen word of a line such as "always [madvise] never".
Json choice_in(const fs::path& file) {
    const std::string line = first_line_of(file);
    const size_t start = line.find('[');
    return start != std::string::npos ? Json(line.substr(start + 1, line.find(']') - start - 1))
                                      : Json();
}

Json attribute_of(umf_const_memtarget_handle_t target, umfx_memtarget_attribute_t attribute) {
    uint64_t value = 0;
    const bool known = umfxMemtargetGetAttribute(target, attribute, &value) == UMF_RESULT_SUCCESS;
    return known ? Json(value) : Json();
}

void add_numa_nodes(Json& nodes) {
    umf_const_memspace_handle_t all = umfMemspaceHostAllGet();
    check(all != nullptr ? UMF_RESULT_SUCCESS : UMF_RESULT_ERROR_UNKNOWN);
    for (unsigned index = 0; index < umfMemspaceMemtargetNum(all); ++index) {
        umf_const_memtarget_handle_t target = umfMemspaceMemtargetGet(all, index);
        unsigned id = 0;
        size_t capacity = 0;
        check(umfMemtargetGetId(target, &id));
        check(umfMemtargetGetCapacity(target, &capacity));
        nodes.push_back({{"id", id},
                         {"cpus", attribute_of(target, UMFX_MEMTARGET_CPU_COUNT)},
                         {"capacity_bytes", capacity},
                         {"bandwidth_mib_per_s", attribute_of(target, UMFX_MEMTARGET_BANDWIDTH)},
                         {"latency_ns", attribute_of(target, UMFX_MEMTARGET_LATENCY)}});
    }
}

// Gives the library's entry: it is found unless `use` throws.
Json probe(const std::string& name, const char* purpose, const std::function<void()>& use) {
    Json entry = {{"name", name}, {"for", purpose}, {"found", true}, {"problem", nullptr}};
    try {
        use();
    } catch (const std::runtime_error& error) {
        entry["found"] = false;
        entry["problem"] = error.what();
    }
    return entry;
}

Json probe_gpus(const GpuApi& api, Json& gpus) {
    Json entry = probe(api.library, api.name, [&] {
        if (api.list == nullptr) {
            throw std::runtime_error("left out of this build");
        }
        ask_child([&] { return load_library(api.library), ""; });
    });
    if (entry["found"] == false) {
        return entry;
    }
    try {
        const Json found = Json::parse(ask_child([&] {
            Json listed = Json::array();
            for (const Gpu& gpu : api.list()) {
                listed.push_back(
                    {{"api", api.name}, {"name", gpu.name}, {"memory_bytes", gpu.bytes}});
            }
            return to_text(listed, -1);
        }));
        gpus.insert(gpus.end(), found.begin(), found.end());
    } catch (const std::runtime_error& error) {
        entry["problem"] = std::string("no usable GPU: ") + error.what();
    }
    return entry;
}

Json dax_devices() {
    Json devices = Json::array();
    for (const fs::path& device : entries_of("/sys/bus/dax/devices")) {
        std::error_code unbound;
        const std::string driver = fs::read_symlink(device / "driver", unbound).filename();
        devices.push_back({{"path", ("/dev" / device.filename()).string()},
                           {"size_bytes", number_in(device / "size")},
                           {"alignment_bytes", number_in(device / "align")},
                           {"numa_node", number_in(device / "target_node")},
                           {"driver", unbound ? Json() : Json(driver)}});
    }
    return devices;
}

Json huge_pages() {
    const fs::path transparent = "/sys/kernel/mm/transparent_hugepage";
    size_t size = 0;
    const bool any = umfxGetHugePageSize(UMFX_HUGE_PAGES_TRANSPARENT, &size) == UMF_RESULT_SUCCESS;
    Json reserved = Json::array();
    for (const fs::path& kind : entries_of("/sys/kernel/mm/hugepages")) {
        // Its name is like hugepages-2048kB.
        const std::string name = kind.filename();
        reserved.push_back({{"page_bytes", std::stoull(name.substr(name.find('-') + 1)) * 1024},
                            {"total", number_in(kind / "nr_hugepages")},
                            {"free", number_in(kind / "free_hugepages")}});
    }
    return {{"transparent",
             {{"page_bytes", any ? Json(size) : Json()},
              {"private", choice_in(transparent / "enabled")},
              {"shared", choice_in(transparent / "shmem_enabled")}}},
            {"reserved", reserved}};
}

Json gather() {
    Json nodes = Json::array();
    Json gpus = Json::array();
    Json libraries = Json::array();
    for (const GpuApi& api : gpu_apis()) {
        libraries.push_back(probe_gpus(api, gpus));
    }
    libraries.push_back(probe("hwloc", "NUMA", [&] { add_numa_nodes(nodes); }));
    libraries.push_back(
        probe("jemalloc", "jemalloc pool", [] { private_memory(umfJemallocPoolOps()); }));
    return {{"version", UMF_TOOL_VERSION},  {"numa_nodes", nodes},        {"gpus", gpus},
            {"dax_devices", dax_devices()}, {"huge_pages", huge_pages()}, {"libraries", libraries}};
}

struct Column {
    const char* heading;
    std::string key;
    char alignment = '>';
    const char* unit = "";
};

std::string cell(const Json& value, const Column& column) {
    if (value.is_null()) {
        return "-";
    }
    if (value.is_boolean()) {
        return value == true ? "yes" : "no";
    }
    if (value.is_string()) {
        return printable(value.get<std::string>());
    }
    return column.key.ends_with("_bytes") ? bytes_text(value.get<uint64_t>())
                                          : value.dump() + column.unit;
}

void print_section(const char* title, const Json& records, const std::vector<Column>& columns) {
    std::vector<Row> rows(records.size() + 1);
    std::string alignments;
    for (const Column& column : columns) {
        alignments += column.alignment;
        rows[0].emplace_back(column.heading);
        for (size_t index = 0; index < records.size(); ++index) {
            rows[index + 1].push_back(cell(records[index].at(column.key), column));
        }
    }
    std::cout << '\n' << title << (records.empty() ? ": none found\n" : "\n");
    for (const std::string& line : records.empty() ? Row() : lay_out(rows, alignments)) {
        std::cout << "  " << line << '\n';
    }
}

void print(const Json& info) {
    std::cout << "umf " UMF_TOOL_VERSION " (a dash: the platform doesn't say)\n";
    print_section("NUMA nodes", info["numa_nodes"],
                  {{"NODE", "id"},
                   {"CPUS", "cpus"},
                   {"CAPACITY", "capacity_bytes"},
                   {"BANDWIDTH", "bandwidth_mib_per_s", '>', " MiB/s"},
                   {"LATENCY", "latency_ns", '>', " ns"}});
    print_section("GPUs", info["gpus"],
                  {{"API", "api", '<'}, {"NAME", "name", '<'}, {"MEMORY", "memory_bytes"}});
    print_section("DAX devices", info["dax_devices"],
                  {{"PATH", "path", '<'},
                   {"SIZE", "size_bytes"},
                   {"ALIGNMENT", "alignment_bytes"},
                   {"NODE", "numa_node"},
                   {"DRIVER", "driver", '<'}});
    print_section("Transparent huge pages", Json::array({info["huge_pages"]["transparent"]}),
                  {{"SIZE", "page_bytes"}, {"PRIVATE", "private", '<'}, {"SHARED", "shared", '<'}});
    print_section("Reserved huge pages", info["huge_pages"]["reserved"],
                  {{"SIZE", "page_bytes"}, {"TOTAL", "total"}, {"FREE", "free"}});
    print_section("Optional libraries", info["libraries"],
                  {{"NAME", "name", '<'}, {"FOR", "for", '<'}, {"FOUND", "found", '<'}});
    for (const Json& library : info["libraries"]) {
        if (library["problem"].is_string()) {
            std::cout << "  " << library["for"].get<std::string>() << ": "
                      << printable(library["problem"].get<std::string>()) << '\n';
        }
    }
}

} // namespace

int run_info(bool json) {
    if (json) {
        std::cout << to_text(gather()) << '\n';
    } else {
        print(gather());
    }
    return kSuccess;
}

} // namespace umf::tool
