// The far side of an IPC test: a pool that does what a test asks of it, request by request.
#pragma once

#include "support/handle.hpp"
#include "support/pairing.hpp"
#include "support/process.hpp"

#include <array>

namespace umf::test {

struct Request {
    std::string verb;
    std::array<uint64_t, 3> numbers = {};
    HandleBytes bytes = {};
};

struct Reply {
    umf_result_t result = kOk;
    std::array<uint64_t, 3> numbers = {};
    HandleBytes bytes = {};
    /// The library's text for a failure.
    std::string reason = {};
};

/// An unanswered request fails the test.
void send_request(Channel& channel, const Request& request);
Reply receive_reply(Channel& channel);

/// Answers requests until the channel ends.
void serve(Channel& channel, const std::function<Reply(const Request&)>& answer);

class Servant {
public:
    using Verb = std::function<Reply(const Request&)>;

    explicit Servant(Pairing pairing);
    Servant(const Servant&) = delete;
    Servant& operator=(const Servant&) = delete;

    void learn(const std::string& name, Verb verb) { verbs_[name] = std::move(verb); }
    Reply answer(const Request& request);
    void serve(Channel& channel) {
        test::serve(channel, [this](const Request& request) { return answer(request); });
    }

    /// Made on first use.
    const Pool& pool();
    void destroy_pool_and_provider();

private:
    void learn_exporting();
    void learn_importing();
    Reply visit(const Request& request);

    Pairing pairing_;
    Provider provider_;
    Pool pool_;
    std::map<std::string, Verb> verbs_;
};

/// Lets a pool hand out and overwrite whatever it takes to be free at this size. Gives the
/// addresses that it handed out.
std::vector<void*> churn(const Pool& pool, const MemoryAccess& memory, size_t size);

} // namespace umf::test
