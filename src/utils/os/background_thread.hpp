#pragma once

#include "utils/immortal.hpp"
#include "utils/result.hpp"

#include <atomic>

namespace umf::os {

// A thread of the library's own. It takes no signals, and ends when it has no job, or when the
// program's own threads have all ended. A forked child has none. Give it static storage.
class BackgroundThread : Pinned {
public:
    static constexpr unsigned kTickMs = 250;

    // Call this after making has_job() true, with no lock held: the system may call malloc.
    umf_result_t ensure_running() { return state_ == State::Running ? kOk : start(); }

protected:
    constexpr explicit BackgroundThread(const char* name) : name_(name) {}
    ~BackgroundThread() = default;

    // On the starting thread. Unless it fails, finish() follows sooner or later.
    virtual umf_result_t prepare() { return kOk; }
    virtual void finish() {}

    // Called again and again. It waits for a tick at most.
    virtual void work() = 0;
    virtual bool has_job() = 0;

private:
    enum class State : uint8_t { Stopped, Starting, Running, Stopping };
    struct Registry;

    umf_result_t start();
    bool job_is_over();

    // True if it ended because the program has.
    bool run();

    // Each system has its own. The first calls run() on a new thread.
    umf_result_t spawn();
    static bool program_has_ended(const std::atomic<unsigned>& own_threads);

    const char* name_;
    std::atomic<State> state_{State::Stopped};
    std::atomic<uint32_t> starter_{0};
    bool registered_ = false;
    BackgroundThread* next_ = nullptr;
};

} // namespace umf::os
