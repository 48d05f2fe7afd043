// Tests whose other processes are new runs of the same test, each playing a role.
#pragma once

#include "support/builtin.hpp"
#include "support/calls.hpp"
#include "support/handle.hpp"
#include "support/pairing.hpp"
#include "support/process.hpp"
#include "support/system.hpp"

#include <umf/ext/budget.h>
#include <umf/ext/deferred.h>
#include <umf/ext/stats.h>
#include <umf/ext/umf.hpp>

#include <cstdlib>

namespace umf::test {

inline constexpr umf_result_t kTimedOut = UMFX_RESULT_TIMED_OUT;
inline constexpr umf_result_t kNoSenders = UMFX_RESULT_NO_SENDERS;
inline constexpr std::chrono::milliseconds kLong{60000};

/// The same in a test and in its actors.
inline std::string shared_name() {
    const char* given = std::getenv("UMF_TEST_SHARED_NAME");
    static const std::string own = unique_name();
    return given != nullptr ? given
                            : own + testing::UnitTest::GetInstance()->current_test_info()->name();
}

class Actor {
public:
    explicit Actor(const std::string& part, Environment environment = {}) {
        environment["UMF_TEST_SHARED_NAME"] = shared_name();
        process_ = start_current_test(part, {.environment = environment});
    }
    std::string hear() { return process_->channel().read_line().value_or("nothing"); }
    void tell(const std::string& line = "") { process_->channel().write_line(line); }
    void kill() { process_->kill(); }
    /// Kills it, and tells whether it had neither exited nor crashed.
    bool was_killed_running() {
        const bool running = process_->channel().write_line("");
        kill();
        return running;
    }
    uint32_t id() const { return process_->id(); }
    bool ends_well() {
        process_->channel().close_output();
        return process_->wait() == 0;
    }

private:
    std::unique_ptr<Process> process_;
};

/// In an actor of that role, runs the body and exits.
inline void play(const std::string& part, const std::function<void(Channel& test)>& body) {
    if (role() == part) {
        body(*Channel::from_standard_streams());
        std::exit(testing::Test::HasFailure() ? 1 : 0);
    }
}

inline std::string to_text(const HandleBytes& bytes) {
    std::string text;
    for (const unsigned char byte : bytes) {
        text += {static_cast<char>('a' + byte / 16), static_cast<char>('a' + byte % 16)};
    }
    return text;
}

inline HandleBytes from_text(const std::string& text) {
    HandleBytes bytes;
    for (size_t at = 0; at + 1 < text.size(); at += 2) {
        bytes.push_back(static_cast<unsigned char>((text[at] - 'a') * 16 + (text[at + 1] - 'a')));
    }
    return bytes;
}

inline HandleBytes hand_over(const void* ptr) {
    const umfx::hand_over handle(ptr);
    return {handle.data(), handle.data() + handle.size()};
}

inline umfx::pool shared_pool(size_t limit = 0) {
    umfx::provider provider = umfx::provider::os(UMF_MEM_MAP_SHARED);
    if (limit != 0) {
        cap(provider.get(), limit);
    }
    return umfx::pool(std::move(provider));
}

inline umfx::block patterned(const umfx::pool& pool, size_t size, uint64_t seed) {
    umfx::block block(pool, size);
    fill_pattern(block.get(), size, seed);
    return block;
}

/// Overwrites whatever the pool takes to be free at this size.
inline void scribble(const umfx::pool& pool, size_t size) {
    EXPECT_OK(umfxPoolCollect(pool.get(), nullptr));
    std::vector<umfx::block> blocks;
    while (blocks.size() < 40) {
        blocks.push_back(patterned(pool, size, 999));
    }
}

inline umfx_pool_stats_t stats_of(umf_memory_pool_handle_t pool) {
    EXPECT_OK(umfxPoolCollect(pool, nullptr));
    return statistics(pool);
}

inline bool all_comes_back(umf_memory_pool_handle_t pool) {
    return eventually([&] { return stats_of(pool).deferred_blocks == 0; });
}

} // namespace umf::test
