// Where the processes of a soak publish their handles. Any of them may die at any line.
#pragma once

#include "support/handle.hpp"

#include <array>
#include <atomic>
#include <cstring>
#include <optional>

namespace umf::test {

struct Notice {
    uint64_t seed = 0;
    uint64_t size = 0;
    uint64_t length = 0;
    std::array<unsigned char, 1000> handle = {};
};

/// One writer and any number of readers. A writer that dies midway leaves it unreadable until its
/// successor writes.
class NoticeSlot {
public:
    void write(const Notice& notice) {
        Words words{};
        std::memcpy(words.data(), &notice, sizeof notice);
        const uint64_t odd = (version_.load() + 1) | 1U;
        version_ = odd;
        std::copy(words.begin(), words.end(), words_.begin());
        version_ = odd + 1;
    }

    std::optional<Notice> read() const {
        const uint64_t version = version_;
        Words words{};
        std::copy(words_.begin(), words_.end(), words.begin());
        if (version == 0 || version % 2 != 0 || version != version_) {
            return std::nullopt;
        }
        Notice notice;
        std::memcpy(static_cast<void*>(&notice), words.data(), sizeof notice);
        return notice;
    }

private:
    using Words = std::array<uint64_t, sizeof(Notice) / sizeof(uint64_t)>;

    std::atomic<uint64_t> version_ = 0;
    std::array<std::atomic<uint64_t>, std::tuple_size_v<Words>> words_ = {};
};

} // namespace umf::test
