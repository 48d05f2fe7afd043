// Processes of several threads allocate, export, open, check, free and trim at random, while all
// but one of them are killed and replaced at random. Every byte that anybody reads is checked, and
// the survivor's resources must stay flat. UMF_SOAK_SECONDS and UMF_SOAK_SEED steer it.
#include "notice.hpp"
#include "support/builtin.hpp"
#include "support/party.hpp"
#include "support/posix.hpp"
#include "support/threads.hpp"

#include <umf/ext/deferred.h>

#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <random>

namespace umf::test {
namespace {

constexpr size_t kProcesses = 4;
constexpr size_t kThreads = 3;
constexpr size_t kSlotsEach = 8;

struct Board {
    std::array<NoticeSlot, kProcesses * kThreads * kSlotsEach> slots;
    std::atomic<uint64_t> opens = 0;
    std::atomic<uint64_t> stale_opens = 0;
    std::atomic<uint64_t> bytes_checked = 0;
    std::atomic<bool> has_failure = false;
};

struct Marked {
    void* ptr = nullptr;
    size_t size = 0;
    uint64_t seed = 0;
};

/// What the threads of one process share.
struct Heaps {
    Heaps() {
        for (const Pairing& pairing :
             pairings(core_pool_kinds(), {anonymous_shared_os_kind(), named_shared_os_kind()})) {
            providers.push_back(pairing.provider.make());
            pools.push_back(pairing.pool.make(providers.back().get(), 0));
        }
    }

    std::vector<Provider> providers;
    std::vector<Pool> pools;
    std::mutex parcel_mutex;
    /// A block on its way to be freed by another thread.
    Marked parcel;
};

class Actor {
public:
    Actor(Board& board, Heaps& heaps, size_t first_slot, uint64_t seed)
        : board_(board), heaps_(heaps), first_slot_(first_slot), random_(seed) {}

    void step() {
        const size_t choice = below(100);
        if (choice < 25) {
            publish(below(kSlotsEach));
        } else if (choice < 70) {
            close(held_.at(below(held_.size())));
            open_one();
        } else if (choice < 90) {
            pass_on();
        } else if (choice < 96) {
            free_behind_a_fence();
        } else if (choice < 98) {
            umfPoolTrimMemory(any_pool().get(), below(2) * kMiB);
        } else {
            on_another_thread([this] { pass_on(); });
        }
    }

    void finish() {
        std::for_each(held_.begin(), held_.end(), [this](Marked& block) { close(block); });
        std::for_each(own_.begin(), own_.end(), [this](Marked& block) { free(block); });
    }

private:
    size_t below(size_t bound) { return random_() % bound; }
    const Pool& any_pool() { return heaps_.pools[below(heaps_.pools.size())]; }

    Marked allocate() {
        const size_t size = 1 + below(below(200) == 0 ? 3 * kMiB : size_t{64} << below(11));
        const Marked block = {umfPoolMalloc(any_pool().get(), size), size, random_()};
        EXPECT_NE(block.ptr, nullptr) << umfxLastErrorText();
        fill_pattern(block.ptr, block.size, block.seed);
        return block;
    }

    void check(const Marked& block) {
        EXPECT_TRUE(has_pattern(block.ptr, block.size, block.seed))
            << block.size << " bytes changed";
        board_.bytes_checked += block.size;
    }

    void free(Marked& block) {
        if (block.ptr != nullptr) {
            check(block);
            EXPECT_OK(umfFree(std::exchange(block.ptr, nullptr)));
        }
    }

    void close(Marked& block) {
        if (block.ptr != nullptr) {
            check(block);
            EXPECT_OK(umfCloseIPCHandle(std::exchange(block.ptr, nullptr)));
        }
    }

    /// The old block's handle stays on the board for a while after its free.
    void publish(size_t slot) {
        Marked& block = own_.at(slot);
        if (block.ptr != nullptr && below(4) == 0) {
            return free(block);
        }
        free(block);
        block = allocate();
        const HandleBytes handle = export_handle(block.ptr);
        Notice notice = {block.seed, block.size, handle.size()};
        ASSERT_LE(handle.size(), notice.handle.size());
        std::copy(handle.begin(), handle.end(), notice.handle.begin());
        board_.slots.at(first_slot_ + slot).write(notice);
    }

    void open_one() {
        const std::optional<Notice> notice = board_.slots.at(below(board_.slots.size())).read();
        if (!notice) {
            return;
        }
        const HandleBytes handle(notice->handle.data(), notice->handle.data() + notice->length);
        void* ptr = nullptr;
        const umf_result_t result =
            below(4) == 0
                ? umfxIPCOpen(handle.data(), handle.size(), UMFX_IPC_OPEN_READ_ONLY, &ptr, nullptr)
                : open_handle(heaps_.pools[below(2)], handle, &ptr);
        ++(result == kOk ? board_.opens : board_.stale_opens);
        ASSERT_TRUE(result == kOk || result == kArg) << umfxLastErrorText();
        if (result == kOk) {
            Marked& place = *std::find_if(held_.begin(), held_.end(),
                                          [](const Marked& block) { return block.ptr == nullptr; });
            place = {ptr, notice->size, notice->seed};
            check(place);
        }
    }

    void pass_on() {
        Marked block = allocate();
        {
            const std::lock_guard lock(heaps_.parcel_mutex);
            std::swap(block, heaps_.parcel);
        }
        free(block);
    }

    /// The fence itself checks the block, and ends at its third query.
    void free_behind_a_fence() {
        struct Work {
            Marked block;
            int queries_left = 3;
        };
        auto* work = new Work{allocate()};
        const umfx_fence_t fence = {
            work,
            [](void* context) {
                auto& [block, queries_left] = *static_cast<Work*>(context);
                EXPECT_TRUE(has_pattern(block.ptr, block.size, block.seed));
                return --queries_left > 0 ? UMFX_FENCE_PENDING : UMFX_FENCE_COMPLETE;
            },
            nullptr, [](void* context) { delete static_cast<Work*>(context); }};
        EXPECT_OK(umfxPoolFreeWhen(pool_of(work->block.ptr), work->block.ptr, &fence));
    }

    Board& board_;
    Heaps& heaps_;
    size_t first_slot_;
    std::mt19937_64 random_;
    std::array<Marked, kSlotsEach> own_;
    std::array<Marked, 8> held_;
};

/// Acts on several threads until `meanwhile` returns.
void act(Board& board, Heaps& heaps, size_t process, uint64_t seed,
         const std::function<void()>& meanwhile) {
    std::vector<Actor> actors;
    for (size_t thread = 0; thread < kThreads; ++thread) {
        actors.emplace_back(board, heaps, (process * kThreads + thread) * kSlotsEach,
                            seed + thread);
    }
    {
        const BusyThreads busy(kThreads, [&](size_t thread) {
            actors[thread].step();
            if (testing::Test::HasFailure()) {
                board.has_failure = true;
                _exit(1);
            }
        });
        meanwhile();
    }
    std::for_each(actors.begin(), actors.end(), [](Actor& actor) { actor.finish(); });
    EXPECT_OK(heaps.parcel.ptr != nullptr ? umfFree(std::exchange(heaps.parcel.ptr, nullptr))
                                          : kOk);
}

Resources settled_resources(const Heaps& heaps) {
    for (const Pool& pool : heaps.pools) {
        EXPECT_TRUE(eventually([&] { return pending_blocks(pool) == 0; }));
        umfPoolTrimMemory(pool.get(), 0);
    }
    EXPECT_OK(umfxIPCTrim());
    return resources_in_use();
}

void survive(Board& board, uint64_t seed, Channel& supervisor) {
    Heaps heaps;
    act(board, heaps, 0, seed, [] { std::this_thread::sleep_for(std::chrono::milliseconds(200)); });
    const Resources idle = settled_resources(heaps);
    supervisor.write_line("warm");
    act(board, heaps, 0, seed + kThreads, [&] {
        // In full swing: what is open and cached, with nothing that grows with time or kills.
        while (supervisor.read_line() == "measure") {
            EXPECT_TRUE(stayed_flat(idle, resources_in_use(), {100, 1500, 192 * kMiB}));
        }
    });
    const testing::AssertionResult flat =
        stayed_flat(idle, settled_resources(heaps), {0, 64, 8 * kMiB});
    EXPECT_TRUE(flat);
    std::cout << "the survivor at rest: " << flat.message() << std::endl;
}

uint64_t setting(const char* name, uint64_t fallback) {
    const char* text = std::getenv(name);
    return text != nullptr ? std::stoull(text) : fallback;
}

class Victim {
public:
    Victim(Board& board, size_t process, uint64_t seed) {
        process_ = start_forked([&](Channel& supervisor) {
            set_environment(kNamePrefixVariable, prefix_.c_str());
            if (seed % 2 == 0) {
                refuse_system_calls({SYS_pidfd_open, SYS_pidfd_getfd}, EPERM);
            }
            Heaps heaps;
            act(board, heaps, process, seed, [&] { supervisor.read_line(); });
        });
    }
    Victim(const Victim&) = delete;
    Victim& operator=(const Victim&) = delete;
    ~Victim() {
        siginfo_t ended{};
        waitid(P_PID, process_->id(), &ended, WEXITED | WNOHANG | WNOWAIT);
        EXPECT_EQ(ended.si_pid, 0)
            << "a process ended by itself, with status or signal " << ended.si_status;
        process_->kill();
        remove_leftovers(prefix_);
    }

private:
    std::string prefix_ = unique_name();
    std::unique_ptr<Process> process_;
};

TEST(Soak, EveryByteIsRightAndResourcesStayFlat) {
    const std::chrono::seconds duration(setting("UMF_SOAK_SECONDS", 5));
    if (ran_in_new_process({.private_namespaces = true,
                            .time_limit = duration + kPatience,
                            .shows_output = true})) {
        return;
    }
    std::mt19937_64 random(setting("UMF_SOAK_SEED", 1));
    void* shared =
        mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ASSERT_NE(shared, MAP_FAILED);
    Board& board = *new (shared) Board;
    const auto survivor =
        start_forked([&](Channel& supervisor) { survive(board, random(), supervisor); });
    ASSERT_EQ(survivor->channel().read_line(), "warm");

    std::array<std::optional<Victim>, kProcesses - 1> victims;
    size_t starts = 0;
    const auto end = std::chrono::steady_clock::now() + duration;
    for (; std::chrono::steady_clock::now() < end && !board.has_failure && !HasFailure();
         ++starts) {
        const size_t index = starts < victims.size() ? starts : random() % victims.size();
        victims.at(index).emplace(board, index + 1, random());
        std::this_thread::sleep_for(std::chrono::microseconds(random() % 100000));
        ASSERT_TRUE(starts % 10 != 0 || survivor->channel().write_line("measure"));
    }
    std::for_each(victims.begin(), victims.end(), [](auto& victim) { victim.reset(); });
    survivor->channel().write_line("finish");
    EXPECT_EQ(survivor->wait(), 0);
    EXPECT_FALSE(board.has_failure);
    EXPECT_TRUE(board.opens > 0 && board.stale_opens > 0 && starts > victims.size());
    std::cout << starts << " kills, " << board.opens << " opens, " << board.stale_opens
              << " stale handles refused, " << board.bytes_checked / kMiB << " MiB checked\n";
}

} // namespace
} // namespace umf::test
