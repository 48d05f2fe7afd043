#include "ipc/chores.hpp"

#include "ipc/offer.hpp"
#include "utils/os/background_thread.hpp"
#include "utils/os/bell.hpp"
#include "utils/os/system.hpp"

namespace umf::ipc {
namespace {

class ChoreThread final : public os::BackgroundThread {
public:
    constexpr ChoreThread() : BackgroundThread("umf-sharing") {}

    void add(Chore& chore) {
        const Lock lock(mutex_);
        if (!std::exchange(chore.listed, true)) {
            chores_.push_back(chore);
        }
        renewed_ |= &chore == present_;
    }

    void remove(Chore& chore) {
        const Lock lock(mutex_);
        while (present_ == &chore) {
            moved_on_.wait(mutex_);
        }
        if (std::exchange(chore.listed, false)) {
            chores_.remove(chore);
        }
    }

    void hurry() {
        if (!hurried_.load(std::memory_order_relaxed)) {
            hurried_ = true;
            const Lock lock(mutex_);
            bell_.ring(word_, bell_id_);
        }
    }

    void forget_parents() UMF_UNCHECKED_LOCKS {
        for (Chore& chore : chores_) {
            chore.listed = false;
        }
        chores_ = {};
        present_ = nullptr;
    }

private:
    umf_result_t prepare() override {
        const Lock lock(mutex_);
        UMF_TRY(os::random_word().store(&bell_id_));
        return bell_.open(bell_id_);
    }

    void finish() override {
        const Lock lock(mutex_);
        bell_.close();
    }

    bool has_job() override {
        const Lock lock(mutex_);
        return !chores_.empty();
    }

    void work() override {
        constexpr unsigned kShortestUs = 1000;
        // Short pauses are not cut shorter, so that a busy sender makes no system call for us.
        const bool wakeable = pause_us_ > 8 * kShortestUs;
        const uint32_t armed = wakeable ? word_ |= os::Bell::kSleeper : word_.load();
        if (!wakeable || !hurried_) {
            bell_.sleep(word_, armed, pause_us_);
        }
        word_ &= ~os::Bell::kSleeper;
        pause_us_ = hurried_.exchange(false) ? kShortestUs
                                             : std::min(pause_us_ + pause_us_ / 4, kTickMs * 1000);
        const Lock lock(mutex_);
        for (present_ = chores_.first(); present_ != nullptr;) {
            Chore& chore = *present_;
            bool goes_on = false;
            renewed_ = false;
            {
                const Unlock unlocked(mutex_);
                goes_on = chore.tend();
            }
            present_ = chore.link.next;
            moved_on_.notify_all();
            if (!goes_on && !renewed_) {
                chores_.remove(chore);
                chore.listed = false;
                const Unlock unlocked(mutex_);
                chore.finish();
            }
        }
    }

    Mutex mutex_;
    Condition moved_on_;
    List<Chore, &Chore::link> chores_ UMF_GUARDED_BY(mutex_);
    Chore* present_ UMF_GUARDED_BY(mutex_) = nullptr;
    // The present one was added again while it was tended.
    bool renewed_ UMF_GUARDED_BY(mutex_) = false;
    std::atomic<bool> hurried_{false};
    unsigned pause_us_ = kTickMs * 1000;
    os::Bell bell_;
    os::Bell::Word word_{0};
    uint64_t bell_id_ UMF_GUARDED_BY(mutex_) = 0;
};

constinit Immortal<ChoreThread> thread;
constinit ForkHandler fork_handler{.in_child = [] { thread->forget_parents(); }};

} // namespace

umf_result_t add_chore(Chore& chore) {
    on_fork(fork_handler);
    thread->add(chore);
    return thread->ensure_running();
}

void remove_chore(Chore& chore) {
    thread->remove(chore);
}

void hurry_chores() {
    thread->hurry();
}

umf_result_t check_threads_allowed() {
    return threads_are_allowed()
               ? kOk
               : fail(kNotSupported, "names, channels and keepers need the library's threads; "
                                     "unset UMF_IPC_SOCKET");
}

} // namespace umf::ipc
