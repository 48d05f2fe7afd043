#include "pair.hpp"

namespace umf::test {

Worker::Worker(Party& host, uint64_t pairing, uint64_t shm_number, uint64_t wanted_id)
    : host_(host), id_(host.demand({"start", {pairing, shm_number, wanted_id}}).numbers[0]) {}

Worker::~Worker() {
    finish();
}

Reply Worker::ask(const Request& request) {
    return host_.ask({std::to_string(id_) + ":" + request.verb, request.numbers, request.bytes});
}

void Worker::kill() {
    demand({"kill"});
    is_running_ = false;
}

void Worker::finish() {
    while (is_running_ && depth_ > 0) {
        leave_child();
    }
    if (std::exchange(is_running_, false)) {
        EXPECT_OK(host_.ask({std::to_string(id_) + ":finish"}).result)
            << "process " << id_ << " failed";
    }
}

void Worker::enter_child() {
    demand({"fork"});
    ++depth_;
}

void Worker::leave_child() {
    demand({"exit"});
    --depth_;
}

void expect_full_service(Party& exporter, Party& consumer) {
    for (const size_t size : {size_t{64}, 3 * kMiB}) {
        SCOPED_TRACE(size);
        Block block = exporter.share(size, 1);
        Block seen = consumer.open(block);
        ASSERT_TRUE(consumer.holds(seen));
        consumer.refill(seen, 2);
        block.seed = 2;
        EXPECT_TRUE(exporter.holds(block));
        exporter.free(block);
        exporter.churn(size);
        EXPECT_TRUE(consumer.holds(seen));
        EXPECT_TRUE(consumer.refuses(block));
        EXPECT_EQ(exporter.pending(), 1U);
        consumer.close(seen);
        EXPECT_EQ(exporter.pending(), 0U);
    }
}

bool is_released_soon(Party& exporter) {
    return eventually([&] { return exporter.pending() == 0; });
}

std::string pair_pairing_name(const testing::TestParamInfo<size_t>& info) {
    return pair_pairings().at(info.param).name();
}

} // namespace umf::test
