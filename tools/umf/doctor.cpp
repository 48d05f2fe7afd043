#include "child.hpp"
#include "commands.hpp"
#include "gpus.hpp"
#include "json.hpp"
#include "text.hpp"

#include <umf/ext/umf.hpp>

#include <filesystem>
#include <iostream>
#include <linux/capability.h>
#include <numeric>
#include <random>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace umf::tool {
namespace {

constexpr size_t kWords = 8192;
constexpr size_t kBytes = kWords * sizeof(uint64_t);
constexpr uint64_t kQuestion = 0x1111'0000'0000;
constexpr uint64_t kReply = 0x2222'0000'0000;

struct Route {
    std::string name;
    std::string description;
    std::string remedy;
    std::function<Memory()> make_memory;
    // Host memory is opened with no pool.
    bool consumer_needs_pool = false;
    // Runs first in both processes, to close the other routes.
    std::function<void()> prepare = [] {};
    // Throws the reason if there is nothing to try.
    std::function<void()> require = [] {};
    // In place of exchanging a handle.
    std::function<void()> trial = {};
};

std::vector<uint64_t> pattern(uint64_t first) {
    std::vector<uint64_t> words(kWords);
    std::iota(words.begin(), words.end(), first);
    return words;
}

void expect_pattern(const Memory::Copy& read, const void* block, uint64_t first) {
    std::vector<uint64_t> words(kWords);
    read(words.data(), block, kBytes);
    if (words != pattern(first)) {
        throw std::runtime_error("the two processes saw different bytes");
    }
}

void produce(const Route& route, const Channel& parent) {
    route.prepare();
    const Memory memory = route.make_memory();
    void* block = umfPoolMalloc(memory.pool.get(), kBytes);
    check(block != nullptr ? UMF_RESULT_SUCCESS : UMF_RESULT_ERROR_UNKNOWN);
    memory.write(block, pattern(kQuestion).data(), kBytes);
    umf_ipc_handle_t handle = nullptr;
    size_t size = 0;
    check(umfGetIPCHandle(block, &handle, &size));
    parent.send({reinterpret_cast<const char*>(handle), size});
    check(umfPutIPCHandle(handle));
    // Longer than the parent waits for the consumer.
    parent.receive(60);
    expect_pattern(memory.read, block, kReply);
    check(umfFree(block));
    parent.send("");
}

void consume(const Route& route, std::string handle) {
    route.prepare();
    std::optional<Memory> memory;
    void* block = nullptr;
    if (route.consumer_needs_pool) {
        umf_ipc_handler_handle_t handler = nullptr;
        check(umfPoolGetIPCHandler(memory.emplace(route.make_memory()).pool.get(), &handler));
        check(umfOpenIPCHandle(handler, reinterpret_cast<umf_ipc_handle_t>(handle.data()), &block));
    } else {
        check(umfxIPCOpen(handle.data(), handle.size(), UMFX_IPC_OPEN_DEFAULT, &block, nullptr));
    }
    const Memory::Copy plain = std::memcpy;
    expect_pattern(memory ? memory->read : plain, block, kQuestion);
    (memory ? memory->write : plain)(block, pattern(kReply).data(), kBytes);
    check(umfCloseIPCHandle(block));
}

// The two are siblings, as unrelated programs are: neither has a parent's rights over the other.
void exchange(const Route& route) {
    const Child producer([&](Channel& parent) { produce(route, parent); });
    const std::string handle = producer.channel().receive();
    ask_child([&] { return consume(route, handle), ""; });
    producer.channel().send("");
    producer.channel().receive();
}

// The block is read after its sender has gone.
void try_channel(const std::string& name) {
    constexpr std::chrono::seconds kPatience{20};
    const Child receiver([&](Channel& parent) {
        const umfx::receiver in(name);
        parent.send("");
        parent.receive(60);
        const auto message = in.receive(kPatience);
        if (!message || message->size() != kBytes) {
            throw std::runtime_error("the message did not arrive");
        }
        expect_pattern(std::memcpy, message->data(), kQuestion);
        parent.send("");
    });
    receiver.channel().receive();
    ask_child([&] {
        const umfx::pool pool(umfx::provider::os(UMF_MEM_MAP_SHARED));
        const umfx::block block(pool, kBytes);
        std::memcpy(block.data(), pattern(kQuestion).data(), kBytes);
        if (!umfx::sender(name).send(block, "", kPatience)) {
            throw std::runtime_error("the sender did not find the receiver");
        }
        return "";
    });
    receiver.channel().send("");
    receiver.channel().receive();
}

Json examine(const Route& route) {
    Json finding = {{"route", route.name},
                    {"description", route.description},
                    {"status", "skipped"},
                    {"reason", nullptr},
                    {"remedy", nullptr}};
    try {
        route.require();
        finding["status"] = "fails";
        route.trial ? route.trial() : exchange(route);
        finding["status"] = "works";
    } catch (const std::runtime_error& error) {
        finding["reason"] = error.what();
        finding["remedy"] = finding["status"] == "fails" ? Json(route.remedy) : Json();
    }
    return finding;
}

// NOLINTBEGIN(concurrency-mt-unsafe): these run before any thread is started.
void close_socket_route() {
    check_system(setenv("UMF_IPC_SOCKET", "0", 1) == 0, "set UMF_IPC_SOCKET");
}

std::string variable(const char* name, const char* fallback) {
    const char* value = std::getenv(name);
    return value != nullptr && *value != '\0' ? value : fallback;
}
// NOLINTEND(concurrency-mt-unsafe)

// A process with no capabilities may not copy the descriptors of one that is not dumpable.
void close_pidfd_route() {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};
    check_system(syscall(SYS_capset, &header, none) == 0, "give up capabilities");
    check_system(prctl(PR_SET_DUMPABLE, 0) == 0, "become non-dumpable");
}

std::string pidfd_remedy() {
    const std::string scope = first_line_of("/proc/sys/kernel/yama/ptrace_scope");
    return "None is needed while the socket route works. Otherwise " +
           (scope.empty() || scope == "0"
                ? "use Linux 5.6 or later, and let the sandbox allow pidfd_open and pidfd_getfd."
                : "set kernel.yama.ptrace_scope, now " + scope + ", to 0.");
}

std::string socket_remedy() {
    return variable("UMF_IPC_SOCKET", "1") == "0"
               ? "Unset UMF_IPC_SOCKET, which turns this route off."
               : "Let the sandbox allow threads and abstract Unix sockets, and mount /proc.";
}

void require_gpu(const GpuApi& api) {
    try {
        if (ask_child([&] { return api.list().empty() ? "" : "found"; }).empty()) {
            throw std::runtime_error("the driver lists none");
        }
    } catch (const std::runtime_error& error) {
        throw std::runtime_error(std::string("no usable GPU: ") + error.what());
    }
}

std::vector<Route> all_routes(const std::string& name, const std::string& file) {
    const auto anonymous = [] { return shared_memory(""); };
    std::vector<Route> routes = {
        {"pidfd", "anonymous memory, its descriptor copied by the consumer", pidfd_remedy(),
         anonymous, false, close_socket_route},
        {"socket", "anonymous memory, its descriptor sent by the producer", socket_remedy(),
         anonymous, false, close_pidfd_route},
        {"named", "named memory in /dev/shm",
         "Mount a writable /dev/shm with free space. The pidfd or socket route must work too.",
         [name] { return shared_memory(name); }},
        {"file", "a mapped file in the temporary folder",
         "Point TMPDIR at a writable folder with free space. The pidfd or socket route must work "
         "too.",
         [file] { return file_memory(file); }},
        {.name = "channel",
         .description = "a block sent over a channel",
         .remedy = socket_remedy(),
         .trial = [name] { try_channel(name); }},
        {.name = "devdax", .description = "a DAX device", .require = [] {
             throw std::runtime_error("a trial would overwrite what a device holds");
         }}};
    for (const GpuApi& api : gpu_apis()) {
        for (const GpuRoute& route : api.routes) {
            routes.push_back({.name = route.name,
                              .description = route.description,
                              .remedy = "Check that the GPU has free memory, and that its driver "
                                        "lets two processes use it. The pidfd or socket route must "
                                        "work too.",
                              .make_memory = route.make_memory,
                              .consumer_needs_pool = true,
                              .require = [api] { require_gpu(api); }});
        }
    }
    return routes;
}

void print(const Json& findings) {
    std::vector<Row> rows;
    for (const Json& finding : findings) {
        rows.push_back({finding["route"].get<std::string>(), finding["status"].get<std::string>(),
                        finding["description"].get<std::string>()});
    }
    const std::vector<std::string> lines = lay_out(rows, "<<<");
    for (size_t index = 0; index < lines.size(); ++index) {
        std::cout << lines[index] << '\n';
        for (const char* key : {"reason", "remedy"}) {
            if (const Json& text = findings[index][key]; text.is_string()) {
                std::cout << "    " << key << ": " << printable(text.get<std::string>()) << '\n';
            }
        }
    }
}

} // namespace

int run_doctor(bool json) {
    std::random_device random;
    const std::string name = "umf-doctor-" + std::to_string(random()) + std::to_string(random());
    const std::string file = variable("TMPDIR", "/tmp") + "/" + name;
    Json findings = Json::array();
    std::map<std::string, bool> fails;
    int status = kSuccess;
    for (const Route& route : all_routes(name, file)) {
        findings.push_back(examine(route));
        fails[route.name] = findings.back()["status"] == "fails";
        status = fails[route.name] ? kFailure : status;
    }
    for (const std::string& leftover : {file, "/dev/shm/" + name}) {
        if (std::error_code error; std::filesystem::exists(leftover, error)) {
            check_system(unlink(leftover.c_str()) == 0, "remove " + leftover);
        }
    }
    status = fails["pidfd"] && fails["socket"] ? kNothingCanBeShared : status;
    if (json) {
        std::cout << to_text({{"ok", status == kSuccess}, {"routes", findings}}) << '\n';
    } else {
        print(findings);
    }
    return status;
}

} // namespace umf::tool
