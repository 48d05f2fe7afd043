// Writes over all that the ends of a channel share, and posts them notes, while they work. Every
// call must return, a block must be within what was mapped, and the sender's pool must stay sound.
#include "ipc/channel/layout.hpp"
#include "ipc/notes.hpp"
#include "require.hpp"

#include <fuzzer/FuzzedDataProvider.h>
#include <umf/ext/umf.hpp>

#include <fstream>
#include <map>
#include <sys/mman.h>
#include <vector>

namespace {

using namespace umf;
using namespace umf::ipc;

// By inode. The ends of earlier inputs may linger, and their numbers may be higher than new ones.
using Objects = std::map<unsigned long, char*>;

Objects mapped_objects(const std::string& label) {
    std::ifstream maps("/proc/self/maps");
    Objects found;
    for (std::string line; std::getline(maps, line);) {
        void* start = nullptr;
        unsigned long inode = 0;
        // NOLINTNEXTLINE(cert-err34-c)
        if (std::sscanf(line.c_str(), "%p-%*p rw-s %*s %*s %lu", &start, &inode) == 2 &&
            line.find("memfd:" + label) != std::string::npos) {
            found[inode] = static_cast<char*>(start);
        }
    }
    return found;
}

char* new_mapping(const std::string& label, const Objects& earlier) {
    Objects found = mapped_objects(label);
    std::erase_if(found, [&](const auto& object) { return earlier.contains(object.first); });
    REQUIRE(found.size() == 1);
    return found.begin()->second;
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    constexpr uint32_t kDepth = 2;
    constexpr size_t kBlock = 4096;
    static unsigned runs = 0;
    FuzzedDataProvider input(data, size);
    const std::string name = "fuzz" + std::to_string(++runs);
    const umfx::pool pool(umfx::provider::os(UMF_MEM_MAP_SHARED));
    const Objects earlier = mapped_objects("umf-");
    const umfx::receiver in(name);
    const umfx::sender out(name, {input.ConsumeIntegralInRange(0U, 3U), kDepth, nullptr});
    REQUIRE(out.send(out.allocate(pool, kBlock)));
    auto* board = reinterpret_cast<channel::ChannelBoard*>(new_mapping("umf-name", earlier));
    channel::Rings rings(kDepth);
    // An end that takes its peer for dead unmaps the lane, so we map it once more.
    const os::Mapping lane(
        mremap(new_mapping("umf-lane", earlier), 0, rings.size(), MREMAP_MAYMOVE), rings.size());
    REQUIRE(lane.address() != MAP_FAILED);
    rings.lay_over(lane.address());
    Courier courier;
    courier.to = board->seats[0].mailbox;
    const uint64_t sender = board->seats[1].id;
    const std::span<char> targets[] = {
        {reinterpret_cast<char*>(board), 3 * sizeof(channel::Seat)},
        {reinterpret_cast<char*>(&rings.taken()), sizeof(uint32_t)},
        {reinterpret_cast<char*>(&rings.words(0)), 4 * sizeof(channel::BlockWords)},
        {reinterpret_cast<char*>(&rings.entry(0)), offsetof(channel::Entry, header)},
        {reinterpret_cast<char*>(&rings.entry(1)), offsetof(channel::Entry, header)}};
    std::vector<umfx::message> kept;
    for (int step = 0; step < 64 && input.remaining_bytes() != 0; ++step) {
        const int action = input.ConsumeIntegralInRange(0, 5);
        if (umfx_message_t message; action == 0) {
            if (umfxChannelReceive(in.get(), &message, 0) == kOk) {
                REQUIRE(message.header_size <= sizeof message.header);
                if (const auto* bytes = static_cast<volatile char*>(message.block);
                    message.size != 0) {
                    static_cast<void>(bytes[0] + bytes[message.size - 1]);
                }
                kept.emplace_back(message);
            }
        } else if (action == 1) {
            const umfx::block block(pool, kBlock);
            umfxChannelSend(out.get(), block.get(), kBlock, "header", 6, 0, 0);
        } else if (action == 2) {
            kept.clear();
        } else if (action == 3) {
            const NoteHeader header{static_cast<NoteHeader::Kind>(input.ConsumeIntegral<uint8_t>()),
                                    input.ConsumeIntegral<uint32_t>(),
                                    sender + input.ConsumeIntegralInRange(0U, 1U),
                                    input.ConsumeIntegral<uint64_t>()};
            REQUIRE(courier.post(header, input.ConsumeRandomLengthString(600), {}));
            ++board->seats[0].mail;
        } else {
            const std::span<char> target = input.PickValueInArray(targets);
            target[input.ConsumeIntegralInRange<size_t>(0, target.size() - 1)] =
                input.ConsumeIntegral<char>();
        }
    }
    REQUIRE(umfFree(umfPoolMalloc(pool.get(), kBlock)) == kOk);
    return 0;
}
