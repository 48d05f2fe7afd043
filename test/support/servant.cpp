#include "support/servant.hpp"

#include "support/system.hpp"

#include <iostream>
#include <sstream>

namespace umf::test {
namespace {

// A message is one line: a mark, a word, three numbers, "x" with bytes in hex, and free text.
// Lines without the mark are whatever else the other process printed.
constexpr std::string_view kMark = "@umf ";

struct Message {
    std::string word;
    std::array<uint64_t, 3> numbers = {};
    HandleBytes bytes = {};
    std::string text = {};
};

bool send(Channel& channel, const Message& message) {
    std::string line = std::string(kMark) + message.word;
    for (const uint64_t number : message.numbers) {
        line += " " + std::to_string(number);
    }
    line += " x";
    for (const unsigned char byte : message.bytes) {
        line += "0123456789abcdef"[byte / 16];
        line += "0123456789abcdef"[byte % 16];
    }
    return channel.write_line(line + " " + message.text);
}

std::optional<Message> receive(Channel& channel) {
    while (const auto line = channel.read_line()) {
        if (!line->starts_with(kMark)) {
            std::cerr << "  peer | " << *line << "\n";
            continue;
        }
        Message message;
        std::istringstream fields(line->substr(kMark.size()));
        std::string hex;
        fields >> message.word >> message.numbers[0] >> message.numbers[1] >> message.numbers[2] >>
            hex >> std::ws;
        std::getline(fields, message.text);
        const auto digit = [&](size_t at) { return hex[at] - (hex[at] <= '9' ? '0' : 'a' - 10); };
        for (size_t at = 1; at + 1 < hex.size(); at += 2) {
            message.bytes.push_back(static_cast<unsigned char>(digit(at) * 16 + digit(at + 1)));
        }
        return message;
    }
    return std::nullopt;
}

void* pointer_in(const Request& request) {
    return pointer_to(request.numbers[0]);
}

} // namespace

void send_request(Channel& channel, const Request& request) {
    EXPECT_TRUE(send(channel, {request.verb, request.numbers, request.bytes}))
        << "the peer has gone, before " << request.verb;
}

Reply receive_reply(Channel& channel) {
    const std::optional<Message> message = receive(channel);
    if (!message) {
        ADD_FAILURE() << "the peer died or hung";
        return {.result = kUser, .reason = "no answer"};
    }
    return {static_cast<umf_result_t>(std::stoi(message->word)), message->numbers, message->bytes,
            message->text};
}

std::vector<void*> churn(const Pool& pool, const MemoryAccess& memory, size_t size) {
    std::vector<void*> blocks(size <= kKiB ? 24 : 3);
    for (void*& block : blocks) {
        block = umfPoolMalloc(pool.get(), size);
        EXPECT_NE(block, nullptr) << umfxLastErrorText();
        if (block != nullptr) {
            memory.fill(block, size, UINT64_MAX);
        }
    }
    for (void* block : blocks) {
        EXPECT_OK(umfPoolFree(pool.get(), block));
    }
    return blocks;
}

Servant::Servant(Pairing pairing) : pairing_(std::move(pairing)) {
    learn_exporting();
    learn_importing();
    learn("fill", [this](const Request& request) {
        pairing_.provider.access.fill(pointer_in(request), request.numbers[1], request.numbers[2]);
        return Reply{};
    });
    learn("holds", [this](const Request& request) {
        const auto [address, size, seed] = request.numbers;
        return Reply{kOk, {pairing_.provider.access.holds(pointer_to(address), size, seed)}};
    });
    learn("destroy", [this](const Request&) {
        destroy_pool_and_provider();
        return Reply{};
    });
    learn("resources", [](const Request&) {
        const Resources used = resources_in_use();
        return Reply{kOk, {used.descriptors, used.mappings, used.resident_bytes}};
    });
}

void Servant::learn_exporting() {
    learn("share", [this](const Request& request) {
        void* block = umfPoolMalloc(pool().get(), request.numbers[0]);
        if (block == nullptr) {
            return Reply{umfPoolGetLastAllocationError(pool().get())};
        }
        pairing_.provider.access.fill(block, request.numbers[0], request.numbers[1]);
        const umf_result_t result = try_export(block);
        return Reply{
            result, {address_of(block)}, result == kOk ? export_handle(block) : HandleBytes{}};
    });
    learn("free", [this](const Request& request) {
        return Reply{umfPoolFree(pool().get(), pointer_in(request))};
    });
    learn("churn", [this](const Request& request) {
        churn(pool(), pairing_.provider.access, request.numbers[0]);
        return Reply{};
    });
    learn("pending", [this](const Request&) { return Reply{kOk, {pending_blocks(pool())}}; });
}

void Servant::learn_importing() {
    learn("open", [this](const Request& request) {
        void* ptr = nullptr;
        const umf_result_t result = open_handle(pool(), request.bytes, &ptr);
        return Reply{result, {address_of(ptr)}};
    });
    learn("open_without_pool", [](const Request& request) {
        void* ptr = nullptr;
        size_t size = 0;
        const umf_result_t result =
            umfxIPCOpen(request.bytes.data(), request.bytes.size(),
                        static_cast<uint32_t>(request.numbers[0]), &ptr, &size);
        return Reply{result, {address_of(ptr), size, access_at(ptr) == Access::kReadWrite}};
    });
    learn("close",
          [](const Request& request) { return Reply{umfCloseIPCHandle(pointer_in(request))}; });
    learn("trim_imports", [](const Request&) { return Reply{umfxIPCTrim()}; });
    learn("visit", [this](const Request& request) { return visit(request); });
}

Reply Servant::visit(const Request& request) {
    const auto [count, size, first_seed] = request.numbers;
    const auto length = static_cast<ptrdiff_t>(request.bytes.size() / count);
    auto next = request.bytes.begin();
    uint64_t intact = 0;
    for (uint64_t index = 0; index < count; ++index, next += length) {
        void* ptr = nullptr;
        if (const umf_result_t result = open_handle(pool(), {next, next + length}, &ptr);
            result != kOk) {
            return Reply{result};
        }
        intact += pairing_.provider.access.holds(ptr, size, first_seed + index) ? 1 : 0;
        EXPECT_OK(umfCloseIPCHandle(ptr));
    }
    return Reply{kOk, {intact}};
}

Reply Servant::answer(const Request& request) {
    Reply reply = verbs_.at(request.verb)(request);
    if (reply.result != kOk && reply.reason.empty()) {
        reply.reason = umfxLastErrorText();
    }
    return reply;
}

void serve(Channel& channel, const std::function<Reply(const Request&)>& answer) {
    while (const std::optional<Message> message = receive(channel)) {
        const Reply reply = answer({message->word, message->numbers, message->bytes});
        std::fflush(stdout);
        send(channel, {std::to_string(reply.result), reply.numbers, reply.bytes, reply.reason});
    }
}

const Pool& Servant::pool() {
    if (!pool_) {
        provider_ = pairing_.provider.make();
        pool_ = pairing_.pool.make(provider_.get(), 0);
    }
    return pool_;
}

void Servant::destroy_pool_and_provider() {
    pool_.reset();
    provider_.reset();
}

} // namespace umf::test
