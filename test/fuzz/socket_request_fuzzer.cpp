// The input is a request to this process's own socket: a byte of choices, and bytes that are laid
// over a good request. Only the good request itself may be given a descriptor.
#include "ipc/offer.hpp"
#include "packets.hpp"

#include <vector>

namespace umf::fuzz {
namespace {

void send_request(const ipc::Route& route, uint8_t choices, std::span<const uint8_t> edits) {
    const os::HandleRequest good = {route.secret, static_cast<uint32_t>(route.handle)};
    std::vector<uint8_t> request(edits.begin(), edits.end());
    for (size_t at = 0; at < std::min(request.size(), sizeof good); ++at) {
        request[at] ^= reinterpret_cast<const uint8_t*>(&good)[at];
    }
    const os::Handle connection(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
    const os::ServiceAddress address(route.nonce);
    REQUIRE(connect(os::descriptor(connection), address.get(), address.length()) == 0);
    send_packet(os::descriptor(connection), request, choices % 4);
    if (const bool hangs_up = (choices & 4U) != 0; !hangs_up) {
        char reply = 0;
        os::Packet packet;
        // libFuzzer's timer interrupts system calls.
        REQUIRE(os::retry_interrupted([&] {
                    packet = os::receive_packet(connection, {&reply, 1});
                    return packet.length;
                }) == 1);
        const bool is_good =
            request.size() == sizeof good && std::memcmp(request.data(), &good, sizeof good) == 0;
        REQUIRE((os::Reply{reply} == os::Reply::Granted) == is_good);
        REQUIRE(packet.count == (is_good ? 1U : 0U));
    }
    REQUIRE(os::request_handle(route.nonce, good));
    // The server may still have some connections open.
    REQUIRE(count_low_descriptors() < 100);
}

} // namespace
} // namespace umf::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    static umf::ipc::Offer offer;
    REQUIRE(offer.published() || offer.publish(STDERR_FILENO) == umf::kOk);
    REQUIRE(umf::ipc::serve_bare_blob() == umf::kOk);
    if (size != 0) {
        umf::fuzz::send_request(offer.route(), data[0], {data + 1, size - 1});
    }
    return 0;
}
