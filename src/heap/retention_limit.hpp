#pragma once

#include "utils/immortal.hpp"
#include "utils/metadata.hpp"

#include <atomic>

namespace umf::heap {

// A cap on the bytes of unused slabs that several heaps keep between them.
class RetentionLimit : public metadata::Object, Pinned {
public:
    explicit RetentionLimit(size_t bytes) : limit_(bytes) {}

    bool take(size_t bytes) {
        size_t retained = retained_.load();
        while (bytes <= limit_ - retained) {
            if (retained_.compare_exchange_weak(retained, retained + bytes)) {
                return true;
            }
        }
        return false;
    }

    void give_back(size_t bytes) { retained_.fetch_sub(bytes); }
    size_t limit() const { return limit_; }

private:
    size_t limit_;
    std::atomic<size_t> retained_{0};
};

} // namespace umf::heap
