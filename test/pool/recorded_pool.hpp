#pragma once

#include "support/recording_provider.hpp"

namespace umf::test {

/// A fixture for one pool, with a record of what it asks of an inaccessible provider.
class RecordedPoolTest : public testing::Test {
protected:
    void TearDown() override {
        pool_.reset();
        EXPECT_EQ(record_.live_bytes(), 0U);
    }

    void* allocate(size_t size) {
        void* block = umfPoolMalloc(pool_.get(), size);
        EXPECT_NE(block, nullptr) << size << " bytes: " << umfxLastErrorText();
        return block;
    }

    std::vector<void*> allocate_many(size_t count, size_t size) {
        std::vector<void*> blocks(count);
        std::generate(blocks.begin(), blocks.end(), [&] { return allocate(size); });
        return blocks;
    }

    void free(void* block) { EXPECT_OK(umfPoolFree(pool_.get(), block)); }

    void free(const std::vector<void*>& blocks) {
        for (void* block : blocks) {
            free(block);
        }
    }

    umf_result_t last_error() const { return umfPoolGetLastAllocationError(pool_.get()); }

    Call last_request() const {
        const std::vector<Call> requests = record_.calls(Op::kAlloc);
        return requests.empty() ? Call{Op::kAlloc} : requests.back();
    }

    static Call request(size_t size, size_t alignment = 0) {
        return {Op::kAlloc, nullptr, size, alignment};
    }

    RecordingProvider record_{make_os_provider({.protection = UMF_PROTECTION_NONE})};
    Provider provider_ = record_.create();
    Pool pool_;
};

} // namespace umf::test
