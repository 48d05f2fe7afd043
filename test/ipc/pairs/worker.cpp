// What a host's child can be asked, beyond a servant's work: to lose rights, to run short of
// descriptors, and to fork.
#include "host.hpp"
#include "support/posix.hpp"
#include "support/threads.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace umf::test {
namespace {

constexpr uid_t kNobody = 65534;

Reply outcome(bool succeeded) {
    return succeeded ? Reply{} : Reply{.result = kUnsupported, .reason = std::strerror(errno)};
}

/// The address that the library listens on in this process, if any.
HandleBytes own_socket_address() {
    for (const auto& [descriptor, link] : open_descriptors()) {
        sockaddr_un address{};
        socklen_t length = sizeof address;
        if (getsockname(descriptor, reinterpret_cast<sockaddr*>(&address), &length) == 0 &&
            std::string_view(address.sun_path + 1).starts_with("umf-ipc-")) {
            const auto* first = reinterpret_cast<const unsigned char*>(&address);
            return {first, first + length};
        }
    }
    return {};
}

void learn_confinement(Servant& servant) {
    servant.learn("refuse_pidfd", [](const Request& request) {
        return outcome(refuse_system_calls({SYS_pidfd_open, SYS_pidfd_getfd},
                                           static_cast<int>(request.numbers[0])));
    });
    servant.learn("become_undumpable",
                  [](const Request&) { return outcome(prctl(PR_SET_DUMPABLE, 0) == 0); });
    servant.learn("become_nobody", [](const Request&) {
        return outcome(setgid(kNobody) == 0 && setuid(kNobody) == 0);
    });
    servant.learn("unshare", [](const Request& request) {
        return outcome(unshare(static_cast<int>(request.numbers[0])) == 0);
    });
    servant.learn("turn_socket_off",
                  [](const Request&) { return outcome(setenv("UMF_IPC_SOCKET", "0", 1) == 0); });
    servant.learn("socket_address", [](const Request&) {
        return Reply{kOk, {}, own_socket_address()};
    });
    servant.learn("copy_descriptor_of", [](const Request& request) {
        const long process = syscall(SYS_pidfd_open, static_cast<pid_t>(request.numbers[0]), 0);
        const long copy = process < 0 ? -1 : syscall(SYS_pidfd_getfd, process, STDERR_FILENO, 0);
        Reply reply = outcome(copy >= 0);
        close(static_cast<int>(copy));
        close(static_cast<int>(process));
        return reply;
    });
}

/// Clients may use a provider's own IPC calls, with no pool's handle around the blob.
void learn_blobs(Servant& servant) {
    const auto provider = [&servant] {
        umf_memory_provider_handle_t handle = nullptr;
        EXPECT_OK(umfPoolGetMemoryProvider(servant.pool().get(), &handle));
        return handle;
    };
    servant.learn("share_blob", [provider](const Request& request) {
        void* ptr = nullptr;
        size_t length = 0;
        EXPECT_OK(umfMemoryProviderAlloc(provider(), request.numbers[0], 0, &ptr));
        fill_pattern(ptr, request.numbers[0], request.numbers[1]);
        EXPECT_OK(umfMemoryProviderGetIPCHandleSize(provider(), &length));
        Reply reply{.bytes = HandleBytes(length)};
        reply.result =
            umfMemoryProviderGetIPCHandle(provider(), ptr, request.numbers[0], reply.bytes.data());
        return reply;
    });
    servant.learn("open_blob", [provider](Request request) {
        void* ptr = nullptr;
        const umf_result_t result =
            umfMemoryProviderOpenIPCHandle(provider(), request.bytes.data(), &ptr);
        return Reply{result, {address_of(ptr)}};
    });
}

/// The child takes over the channel. The parent's reply answers the child's `exit`.
Reply hand_over_to_child(const Request& /*request*/) {
    const pid_t child = fork();
    if (child == 0) {
        return outcome(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
    }
    int status = -1;
    return outcome(waitpid(child, &status, 0) == child && status == 0);
}

/// The child keeps whatever it inherited, and outlives this process, until the launcher ends it.
Reply leave_idle_child(const Request& /*request*/) {
    static std::vector<std::unique_ptr<Process>> children;
    children.push_back(start_forked([](Channel& parent) {
        prctl(PR_SET_PDEATHSIG, 0);
        parent.write_line("ready");
        // Its copies of the launcher's pipes would keep the other side waiting.
        for (const auto& [descriptor, link] : open_descriptors()) {
            if (link.starts_with("pipe:")) {
                close(descriptor);
            }
        }
        std::this_thread::sleep_for(kPatience);
    }));
    return outcome(children.back()->channel().read_line().has_value());
}

void fork_a_child_that_destroys(umf_memory_pool_handle_t pool) {
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(umfPoolDestroy(pool) == kOk && umfxIPCTrim() == kOk ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
}

} // namespace

void work(const Pairing& pairing, Channel& host) {
    drop_ptrace_capability();
    Servant servant(pairing);
    std::optional<DescriptorShortage> shortage;
    std::optional<BusyThreads> forker;
    std::future<Reply> background;
    learn_confinement(servant);
    learn_blobs(servant);
    servant.learn("exec", [](const Request&) {
        return outcome(execlp("sleep", "sleep", "120", nullptr) == 0);
    });
    servant.learn("fork", hand_over_to_child);
    servant.learn("leave_idle_child", leave_idle_child);
    servant.learn("keep_forking", [&](const Request&) {
        forker.emplace(1,
                       [pool = servant.pool().get()](size_t) { fork_a_child_that_destroys(pool); });
        return Reply{};
    });
    servant.learn("run_short", [&](const Request& request) {
        servant.pool();
        shortage.emplace(request.numbers[0]);
        return Reply{};
    });
    servant.learn("end_shortage", [&](const Request&) {
        shortage.reset();
        return Reply{};
    });
    servant.learn("start_open", [&](const Request& request) {
        servant.pool();
        background = std::async(std::launch::async, [&servant, request] {
            return servant.answer({"open", {}, request.bytes});
        });
        return outcome(background.wait_for(std::chrono::milliseconds(100)) ==
                       std::future_status::timeout);
    });
    servant.learn("end_open", [&](const Request&) {
        const bool had_ended =
            background.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
        Reply reply = background.get();
        reply.numbers[1] = had_ended ? 1 : 0;
        return reply;
    });
    servant.learn("exit", [&](const Request&) -> Reply {
        forker.reset();
        servant.destroy_pool_and_provider();
        std::fflush(stdout);
        _exit(testing::Test::HasFailure() ? 1 : 0);
    });
    servant.serve(host);
}

} // namespace umf::test
