#include "host.hpp"

#include "support/builtin.hpp"
#include "support/posix.hpp"
#include "support/storage.hpp"

#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <fstream>

namespace umf::test {
namespace {

class FarHost : public Party {
public:
    Reply ask(const Request& request) override {
        send_request(*channel_, request);
        return receive_reply(*channel_);
    }

private:
    std::unique_ptr<Channel> channel_ = Channel::from_standard_streams();
};

} // namespace

Party& far_host() {
    static FarHost host;
    return host;
}

std::string pair_name_prefix() {
    const char* folder = std::getenv("UMF_PAIR_DIR");
    return std::filesystem::path(folder != nullptr ? folder : "umf-pair").filename();
}

std::vector<Pairing> pair_pairings(uint64_t shm_number) {
    const auto make_named = [shm_number] {
        return make_os_provider(
            {.visibility = UMF_MEM_MAP_SHARED,
             .shm_name = pair_name_prefix() + "_" + std::to_string(shm_number)});
    };
    std::vector<Pairing> all =
        pairings(core_pool_kinds(), {anonymous_shared_os_kind(), {"Named", make_named}});
    const std::string file = pair_name_prefix() + "_file";
    all.insert(all.end(), {{scalable_pool_kind(), shared_file_kind(file)},
                           {proxy_pool_kind(), fsdax_kind(file)},
                           {disjoint_pool_kind(), devdax_kind()}});
    return all;
}

Reply Host::start(const Request& request) {
    const auto [pairing_index, shm_number, wanted_id] = request.numbers;
    const Pairing pairing = pair_pairings(shm_number).at(pairing_index);
    if (wanted_id != 0) {
        // The counter belongs to the PID namespace, which scenarios that ask for this have alone.
        std::ofstream("/proc/sys/kernel/ns_last_pid") << wanted_id - 1;
    }
    auto child = start_forked([&](Channel& host) { work(pairing, host); });
    const uint64_t id = child->id();
    children_[id] = std::move(child);
    return {kOk, {id}};
}

Reply Host::ask(const Request& request) {
    if (request.verb == "start") {
        return start(request);
    }
    const uint64_t id = std::stoul(request.verb);
    const std::string verb = request.verb.substr(request.verb.find(':') + 1);
    Process& child = *children_.at(id);
    Reply reply;
    if (verb == "stop" || verb == "continue") {
        EXPECT_EQ(kill(static_cast<pid_t>(id), verb == "stop" ? SIGSTOP : SIGCONT), 0);
        waitpid(static_cast<pid_t>(id), nullptr, verb == "stop" ? WUNTRACED : WCONTINUED);
    } else if (verb == "exec") {
        // The channel closes on exec.
        send_request(child.channel(), {verb});
        reply.result = child.channel().read_line() ? kUser : kOk;
    } else if (verb == "kill") {
        children_.erase(id);
    } else if (verb == "finish") {
        send_request(child.channel(), {"exit"});
        reply =
            child.wait() == 0 ? Reply{} : Reply{.result = kUser, .reason = "the process failed"};
        children_.erase(id);
    } else {
        send_request(child.channel(), {verb, request.numbers, request.bytes});
        reply = receive_reply(child.channel());
    }
    return reply;
}

} // namespace umf::test
