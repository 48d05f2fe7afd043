#include "profile.hpp"

#include "child.hpp"
#include "commands.hpp"
#include "heap_profile.hpp"
#include "observe/profile_layout.hpp"
#include "text.hpp"

#include <umf/ext/size.h>

#include <csignal>
#include <dlfcn.h>
#include <fstream>
#include <iostream>
#include <spawn.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

// NOLINTBEGIN(concurrency-mt-unsafe): there is one thread.
namespace umf::tool {
namespace {

namespace fs = std::filesystem;

// A folder's files, or a process's descriptors, that hold records.
std::vector<fs::path> records_in(const fs::path& folder) {
    std::vector<fs::path> found;
    for (const fs::path& path : fs::directory_iterator(folder)) {
        std::error_code gone;
        const fs::path target = fs::is_symlink(path, gone) ? fs::read_symlink(path, gone) : path;
        const std::string name = target.filename();
        if ((name.starts_with(profile::kLabel + std::string(".")) ||
             name.starts_with(std::string("memfd:") + profile::kLabel)) &&
            fs::is_regular_file(path, gone)) {
            found.push_back(path);
        }
    }
    return found;
}

HeapProfile snapshot_of(const std::string& source) {
    HeapProfile profile;
    if (source.find_first_not_of("0123456789") == std::string::npos) {
        const std::string descriptors = "/proc/" + source + "/fd";
        if (access(descriptors.c_str(), R_OK) != 0) {
            throw std::runtime_error(errno == ENOENT ? "there is no process " + source
                                                     : "process " + source +
                                                           " is another user's, or not dumpable");
        }
        if (!read_records(records_in(descriptors), profile)) {
            throw std::runtime_error(
                "process " + source + " keeps no profile; start it with " +
                "UMF_PROFILE=1, and for malloc with libumf_proxy.so preloaded");
        }
        return profile;
    }
    check_system(access(source.c_str(), R_OK) == 0, "read " + printable(source));
    if (!fs::is_directory(source)) {
        return read_records({source}, profile) ? profile : read_json(source);
    }
    if (!read_records(records_in(source), profile)) {
        throw std::runtime_error("no profile is in " + printable(source));
    }
    return profile;
}

class ScratchFolder {
public:
    ScratchFolder() { check_system(mkdtemp(path_.data()) != nullptr, "make " + printable(path_)); }
    ScratchFolder(const ScratchFolder&) = delete;
    ScratchFolder& operator=(const ScratchFolder&) = delete;
    ~ScratchFolder() {
        if (std::error_code error; fs::remove_all(path_, error), error) {
            std::cerr << "umf: cannot remove " << printable(path_) << '\n';
        }
    }

    const std::string& path() const { return path_; }

private:
    std::string path_ = fs::absolute(fs::temp_directory_path() / "umf-XXXXXX");
};

// The one beside the library that this program runs on.
void preload_malloc_replacement() {
    Dl_info library{};
    dladdr(dlsym(RTLD_NEXT, "umfInit"), &library);
    const fs::path folder = fs::absolute(library.dli_fname ? library.dli_fname : ".").parent_path();
    const std::string proxy = (folder / "libumf_proxy.so.1").lexically_normal();
    check_system(access(proxy.c_str(), R_OK) == 0, "find " + printable(proxy));
    const auto extend = [](const char* variable, const std::string& entry) {
        const char* others = getenv(variable);
        setenv(variable, (others && *others ? others + (':' + entry) : entry).c_str(), 1);
    };
    // LD_PRELOAD is split at blanks.
    const bool has_blank = proxy.find(' ') != std::string::npos;
    if (has_blank) {
        extend("LD_LIBRARY_PATH", folder);
    }
    extend("LD_PRELOAD", has_blank ? fs::path(proxy).filename().string() : proxy);
}

volatile sig_atomic_t running_program = 0;

// Gives its exit status, as a shell would. A signal that ends it must leave us to report.
int run_program(std::vector<std::string> command) {
    std::vector<char*> arguments;
    for (std::string& word : command) {
        arguments.push_back(word.data());
    }
    arguments.push_back(nullptr);
    pid_t process = 0;
    errno = posix_spawnp(&process, arguments[0], nullptr, nullptr, arguments.data(), environ);
    check_system(errno == 0, "run " + printable(command[0]));
    running_program = process;
    struct sigaction pass_on {};
    pass_on.sa_flags = SA_SIGINFO | SA_RESTART;
    pass_on.sa_sigaction = [](int number, siginfo_t* origin, void* /*context*/) {
        // The terminal signals the program too.
        if (origin->si_code != SI_KERNEL) {
            kill(running_program, number);
        }
    };
    const int signals[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP};
    for (const int number : signals) {
        sigaction(number, &pass_on, nullptr);
    }
    int status = 0;
    check_system(waitpid(process, &status, 0) == process, "wait for the program");
    for (const int number : signals) {
        signal(number, SIG_DFL);
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

HeapProfile profile_program(const ProfileOptions& options, int& status) {
    const ScratchFolder folder;
    setenv("UMF_PROFILE", "1", 1);
    setenv("UMF_PROFILE_DIR", folder.path().c_str(), 1);
    if (size_t bytes = 0; !options.interval.empty()) {
        if (umfxParseSize(options.interval.c_str(), &bytes) != UMF_RESULT_SUCCESS || bytes == 0) {
            throw std::runtime_error("--interval takes a size, such as 16KiB");
        }
        setenv("UMF_PROFILE_INTERVAL", options.interval.c_str(), 1);
    }
    if (!options.keep_malloc) {
        preload_malloc_replacement();
    }
    status = run_program(options.command);
    HeapProfile profile;
    if (!read_records(records_in(folder.path()), profile)) {
        throw std::runtime_error(printable(options.command[0]) +
                                 " never loaded the library; is it static, or set-user-id?");
    }
    profile.subject += " at the end";
    return profile;
}

// It leaves no empty file, which a later command would take for a damaged one.
void check_writable(const fs::path& file) {
    const bool is_new = !fs::exists(fs::symlink_status(file));
    check_system(std::ofstream(file, std::ios::app).good(), "write " + printable(file));
    if (is_new) {
        fs::remove(file);
    }
}

} // namespace

int run_profile(const ProfileOptions& options, bool json) {
    using Format = std::string (*)(const HeapProfile&);
    const std::pair<const std::string&, Format> outputs[] = {
        {options.save, as_json}, {options.pprof, as_pprof}, {options.folded, as_folded_stacks}};
    // A mistake must not show only after a long run.
    for (const auto& [path, format] : outputs) {
        if (!path.empty()) {
            check_writable(path);
        }
    }
    std::optional<HeapProfile> earlier;
    if (!options.since.empty() || options.over_seconds > 0) {
        earlier = snapshot_of(options.since.empty() ? options.source : options.since);
        std::this_thread::sleep_for(std::chrono::duration<double>(options.over_seconds));
    }
    int status = kSuccess;
    const bool runs = !options.command.empty();
    const HeapProfile latest =
        runs ? profile_program(options, status) : snapshot_of(options.source);
    HeapProfile shown = latest;
    if (earlier) {
        shown.subtract(*earlier);
    }
    for (const auto& [path, format] : outputs) {
        if (!path.empty()) {
            // What is saved is for the next comparison.
            std::ofstream file(path, std::ios::binary);
            file << format(format == as_json ? latest : shown) << std::flush;
            check_system(file.good(), "write " + printable(path));
        }
    }
    // Standard output is the program's.
    (runs && !json ? std::cerr : std::cout)
        << (json ? as_json(shown) : as_report(shown, options.stacks, options.frames));
    return status;
}

} // namespace umf::tool
// NOLINTEND(concurrency-mt-unsafe)
