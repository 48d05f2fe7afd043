#include "support/party.hpp"

#include "support/builtin.hpp"
#include "support/storage.hpp"

#include <filesystem>

namespace umf::test {

Block exported(const void* ptr, size_t size, uint64_t seed) {
    return {address_of(ptr), size, seed, export_handle(ptr)};
}

Reply Party::demand(const Request& request) {
    Reply reply = ask(request);
    EXPECT_EQ(reply.result, kOk) << request.verb << ": " << reply.reason;
    return reply;
}

Block Party::share(size_t size, uint64_t seed) {
    Reply reply = demand({"share", {size, seed}});
    return {reply.numbers[0], size, seed, std::move(reply.bytes)};
}

Block Party::open(const Block& block) {
    return {demand({"open", {}, block.handle}).numbers[0], block.size, block.seed, block.handle};
}

testing::AssertionResult Party::refuses(const Block& block, umf_result_t result) {
    const Reply reply = ask({"open", {}, block.handle});
    return testing::AssertionResult(reply.result == result && !reply.reason.empty())
           << "the open gave " << umfxResultString(reply.result) << ": " << reply.reason;
}

testing::AssertionResult Party::reads(const std::vector<Block>& blocks) {
    Request request{"visit", {blocks.size(), blocks.at(0).size, blocks.at(0).seed}};
    for (const Block& block : blocks) {
        request.bytes.insert(request.bytes.end(), block.handle.begin(), block.handle.end());
    }
    const Reply reply = ask(request);
    if (reply.result != kOk) {
        return testing::AssertionFailure()
               << umfxResultString(reply.result) << ": " << reply.reason;
    }
    return testing::AssertionResult(reply.numbers[0] == blocks.size())
           << reply.numbers[0] << " of " << blocks.size() << " blocks had the right bytes";
}

bool Party::holds(const Block& block) {
    return block.address != 0 &&
           demand({"holds", {block.address, block.size, block.seed}}).numbers[0] != 0;
}

void Party::refill(Block& block, uint64_t seed) {
    ASSERT_NE(block.address, 0U);
    block.seed = seed;
    demand({"fill", {block.address, block.size, seed}});
}

Resources Party::resources() {
    const auto [descriptors, mappings, resident] = demand({"resources"}).numbers;
    return {descriptors, mappings, resident};
}

Peer::Peer(Environment environment) : name_prefix_(unique_name()) {
    environment[kNamePrefixVariable] = name_prefix_;
    process_ = start_current_test("peer", {.environment = std::move(environment)});
    EXPECT_TRUE(process_) << "cannot start " << program_path();
}

Peer::~Peer() {
    finish();
}

Reply Peer::ask(const Request& request) {
    if (!process_) {
        return {.result = kUser, .reason = "the peer is not running"};
    }
    send_request(process_->channel(), request);
    return receive_reply(process_->channel());
}

void Peer::kill() {
    process_.reset();
}

void Peer::finish() {
    if (process_) {
        process_->channel().close_output();
        EXPECT_EQ(process_->wait(), 0) << "the peer failed";
        process_.reset();
    }
    remove_leftovers(name_prefix_);
}

void expect_usable_and_close(Party& consumer, Block& block) {
    EXPECT_TRUE(consumer.holds(block));
    consumer.refill(block, 5);
    EXPECT_TRUE(consumer.holds(block));
    consumer.close(block);
}

void serve_if_peer(const Pairing& pairing) {
    if (role() == "peer") {
        Servant(pairing).serve(*Channel::from_standard_streams());
        std::exit(testing::Test::HasFailure() ? 1 : 0); // NOLINT(concurrency-mt-unsafe)
    }
}

void remove_leftovers(const std::string& prefix) {
    namespace fs = std::filesystem;
    for (const fs::path& folder :
         {fs::path("/dev/shm"), fs::temp_directory_path(), fs::path(fsdax_folder())}) {
        std::error_code absent;
        for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
            if (entry.path().filename().string().starts_with(prefix)) {
                fs::remove_all(entry.path(), absent);
            }
        }
    }
}

} // namespace umf::test
