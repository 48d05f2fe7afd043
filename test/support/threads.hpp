// Threads for tests.
#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <thread>
#include <vector>

namespace umf::test {

/// Runs `work(index)` on `count` new threads, and waits for them.
inline void on_threads(size_t count, const std::function<void(size_t)>& work) {
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (size_t index = 0; index < count; ++index) {
        threads.emplace_back(work, index);
    }
}

inline void on_another_thread(const std::function<void()>& work) {
    std::thread(work).join();
}

/// A thread that does its work and then stays alive, idle, with whatever it has cached.
class IdleThread {
public:
    explicit IdleThread(const std::function<void()>& work)
        : thread_([this, &work] {
              work();
              done_.set_value();
              dismissed_.get_future().wait();
          }) {
        done_.get_future().wait();
    }
    IdleThread(const IdleThread&) = delete;
    IdleThread& operator=(const IdleThread&) = delete;
    ~IdleThread() { dismissed_.set_value(); }

private:
    std::promise<void> done_;
    std::promise<void> dismissed_;
    std::jthread thread_;
};

/// Threads that repeat `step(index)` for as long as this object lives. Each has done one step
/// when the constructor returns: a thread's start uses the C library's heap, and a fork at that
/// moment leaves the child with a sanitizer's heap locked.
class BusyThreads {
public:
    BusyThreads(size_t count, const std::function<void(size_t)>& step) {
        for (size_t index = 0; index < count; ++index) {
            threads_.emplace_back([this, step, index](const std::stop_token& token) {
                step(index);
                ++started_;
                while (!token.stop_requested()) {
                    step(index);
                }
            });
        }
        while (started_ != count) {
            std::this_thread::yield();
        }
    }

private:
    std::atomic<size_t> started_ = 0;
    std::vector<std::jthread> threads_;
};

} // namespace umf::test
