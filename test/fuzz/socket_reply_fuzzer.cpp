// The input is the reply of a stand-in for the exporter's socket, in this process: a number of
// descriptors, then the bytes. The consumer's end must take one descriptor or fail, and leak none.
#include "packets.hpp"

#include <thread>

namespace umf::fuzz {
namespace {

uint64_t service() {
    return static_cast<uint64_t>(getpid());
}

os::Handle listen_as_exporter() {
    os::Handle listener(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
    const os::ServiceAddress address(service());
    REQUIRE(bind(os::descriptor(listener), address.get(), address.length()) == 0);
    REQUIRE(listen(os::descriptor(listener), 1) == 0);
    return listener;
}

void receive(size_t descriptors, std::span<const uint8_t> reply) {
    static const os::Handle listener = listen_as_exporter();
    const size_t open_before = count_low_descriptors();
    const auto answer = [&](std::span<const uint8_t> bytes) {
        const os::Handle peer(os::retry_interrupted(
            [&] { return accept(os::descriptor(listener), nullptr, nullptr); }));
        os::HandleRequest request;
        REQUIRE(os::retry_interrupted([&] {
                    return recv(os::descriptor(peer), &request, sizeof request, 0);
                }) == sizeof request);
        send_packet(os::descriptor(peer), bytes, descriptors);
    };
    std::thread exporter([&] {
        answer(reply);
        if (reply.empty()) {
            // An empty packet reads like a busy exporter's hang-up, and is asked about again.
            answer(std::array<uint8_t, 1>{});
        }
    });
    const bool has_descriptor = static_cast<bool>(os::request_handle(service(), {1, 2}));
    exporter.join();
    const bool is_granted = !reply.empty() && reply[0] == static_cast<uint8_t>(os::Reply::Granted);
    REQUIRE(has_descriptor == (is_granted && descriptors != 0));
    REQUIRE(count_low_descriptors() == open_before);
}

} // namespace
} // namespace umf::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    if (size != 0) {
        umf::fuzz::receive(data[0] % 4, {data + 1, size - 1});
    }
    return 0;
}
