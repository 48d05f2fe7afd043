#include "snapshots.hpp"

#include "text.hpp"
#include "utils/hash.hpp"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <sys/stat.h>
#include <thread>
#include <unistd.h>

namespace umf::tool {
namespace {

namespace fs = std::filesystem;

fs::path folder_of(int64_t process) {
    return "/proc/" + std::to_string(process);
}

// Processes come and go during a listing, which then just ends.
std::vector<fs::path> list(const fs::path& folder) {
    std::vector<fs::path> paths;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
        paths.push_back(entry->path());
    }
    return paths;
}

template <class Record>
const char* copy_records(const char* from, size_t count, std::vector<Record>& to) {
    to.resize(count);
    std::copy_n(from, count * sizeof(Record), reinterpret_cast<char*>(to.data()));
    return from + count * sizeof(Record);
}

// Gives the problem, or NULL. Nothing that was read is trusted.
const char* try_reading(const fs::path& object, Snapshot& result) {
    constexpr const char* kUnsteady = "its snapshot is damaged, or it was stopped while writing";
    std::ifstream file(object, std::ios::binary);
    snapshot::Header header{};
    if (!file.read(reinterpret_cast<char*>(&header), sizeof header) || header.version == 0) {
        return kUnsteady;
    }
    if (header.version != snapshot::kVersion) {
        return "it uses another version of the library; run that version's umf";
    }
    if (header.pool_count > snapshot::kMostPools || header.hold_count > snapshot::kMostHolds ||
        header.name_count > snapshot::kMostNames) {
        return kUnsteady;
    }
    std::vector<char> bytes(sizeof header + header.pool_count * sizeof(snapshot::PoolRecord) +
                            header.hold_count * sizeof(snapshot::HoldRecord) +
                            header.name_count * sizeof(snapshot::NameRecord));
    std::memcpy(bytes.data(), &header, sizeof header);
    file.read(bytes.data() + sizeof header, std::ssize(bytes) - std::streamsize{sizeof header});
    if (!file || header.checksum != checksum(bytes.data() + sizeof header.checksum,
                                             bytes.size() - sizeof header.checksum)) {
        return kUnsteady;
    }
    const char* holds = copy_records(bytes.data() + sizeof header, header.pool_count, result.pools);
    const char* names = copy_records(holds, header.hold_count, result.holds);
    copy_records(names, header.name_count, result.names);
    const auto now = static_cast<uint64_t>(std::chrono::steady_clock::now().time_since_epoch() /
                                           std::chrono::milliseconds(1));
    result.age_ms = now - std::min(now, header.taken_at_ms);
    result.truncated = header.truncated != 0;
    return nullptr;
}

} // namespace

std::optional<Snapshot> read_snapshot(int process) {
    constexpr int kAttempts = 10;
    const std::string wanted = std::string("/memfd:") + snapshot::kLabel + " (deleted)";
    for (const fs::path& descriptor : list(folder_of(process) / "fd")) {
        if (std::error_code closed; fs::read_symlink(descriptor, closed) != wanted) {
            continue;
        }
        Snapshot result{.process = process};
        const char* problem = try_reading(descriptor, result);
        for (int attempt = 1; problem != nullptr && attempt < kAttempts; ++attempt) {
            std::this_thread::sleep_for(std::chrono::milliseconds(10));
            problem = try_reading(descriptor, result);
        }
        result.problem = problem != nullptr ? problem : "";
        std::error_code ended;
        return fs::exists(descriptor, ended) ? std::optional(result) : std::nullopt;
    }
    return std::nullopt;
}

std::vector<Snapshot> read_all_snapshots() {
    std::vector<Snapshot> snapshots;
    for (const fs::path& folder : list("/proc")) {
        const std::string name = folder.filename();
        struct stat status {};
        if (name.find_first_not_of("0123456789") == std::string::npos &&
            stat(folder.c_str(), &status) == 0 && status.st_uid == geteuid()) {
            if (auto found = read_snapshot(std::stoi(name))) {
                snapshots.push_back(std::move(*found));
            }
        }
    }
    std::sort(snapshots.begin(), snapshots.end(),
              [](const Snapshot& a, const Snapshot& b) { return a.process < b.process; });
    return snapshots;
}

std::string why_no_snapshot(int process) {
    const std::string name = "process " + std::to_string(process);
    if (access((folder_of(process) / "fd").c_str(), R_OK) == 0) {
        return name + " publishes nothing; start it with UMF_MONITOR=1, and let it make a pool";
    }
    return errno == ENOENT ? "there is no " + name : name + " is another user's, or not dumpable";
}

std::string command_of(int64_t process) {
    return first_line_of(folder_of(process) / "comm");
}

std::string text_of(const snapshot::Name& name) {
    return {name, strnlen(name, sizeof name)};
}

} // namespace umf::tool
