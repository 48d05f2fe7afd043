// What daemons and servers do around IPC: they close descriptors, fork, change their user, leave
// their first thread, and run under limits. Each scenario has a forked process to itself.
#include "support/builtin.hpp"
#include "support/handle.hpp"
#include "support/pattern.hpp"
#include "support/posix.hpp"
#include "support/system.hpp"

#include <umf/ext/deferred.h>
#include <umf/pools/pool_proxy.h>

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <deque>
#include <filesystem>
#include <fstream>
#include <thread>

namespace umf::test {
namespace {

constexpr size_t kSize = 256;
constexpr uid_t kNobody = 65534;

struct Source {
    HandleBytes share(uint64_t seed) {
        block = umfPoolMalloc(pool.get(), kSize);
        fill_pattern(block, kSize, seed);
        return export_handle(block);
    }

    size_t pending() const {
        size_t count = 0;
        EXPECT_OK(umfxPoolCollect(pool.get(), &count));
        return count;
    }

    Provider provider = make_shared_os_provider();
    Pool pool = make_disjoint_pool(provider.get());
    void* block = nullptr;
};

void* open_block(const HandleBytes& handle) {
    void* seen = nullptr;
    EXPECT_OK(umfxIPCOpen(handle.data(), handle.size(), 0, &seen, nullptr));
    return seen;
}

bool reads(const HandleBytes& handle, uint64_t seed) {
    void* seen = open_block(handle);
    return seen != nullptr && has_pattern(seen, kSize, seed) && umfCloseIPCHandle(seen) == kOk;
}

bool reads_by_socket(const HandleBytes& handle, uint64_t seed) {
    return passes_in_forked_child([&] {
        ASSERT_TRUE(refuse_system_calls({SYS_pidfd_open}, EPERM));
        EXPECT_TRUE(reads(handle, seed));
    });
}

/// Another process, which shares one block and then waits.
struct Exporter {
    Exporter() {
        process = start_forked([](Channel& parent) {
            Source source;
            std::string line;
            for (const unsigned char byte : source.share(1)) {
                line += std::to_string(byte) + ' ';
            }
            parent.write_line(line);
            parent.read_line();
        });
        std::istringstream line(process->channel().read_line().value_or(""));
        for (unsigned byte = 0; line >> byte;) {
            handle.push_back(static_cast<unsigned char>(byte));
        }
    }

    std::unique_ptr<Process> process;
    HandleBytes handle;
};

/// Puts /dev/null in the place of every descriptor of the library's.
std::vector<int> replace_our_descriptors() {
    std::vector<int> numbers;
    const int null = open("/dev/null", O_RDWR);
    for (const auto& [number, link] : open_descriptors()) {
        if (number > STDERR_FILENO &&
            (link.starts_with("/memfd:umf") || link.starts_with("socket:"))) {
            numbers.push_back(dup2(null, number));
        }
    }
    close(null);
    return numbers;
}

size_t count_lines(const std::string& path, const std::string& word) {
    std::ifstream file(path);
    size_t count = 0;
    for (std::string line; std::getline(file, line);) {
        count += line.find(word) != std::string::npos ? 1 : 0;
    }
    return count;
}

size_t count_threads() {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

void set_limit(int resource, rlim_t value) {
    rlimit limit{};
    getrlimit(resource, &limit);
    limit.rlim_cur = value;
    ASSERT_EQ(setrlimit(resource, &limit), 0);
}

class Daemon : public testing::Test {
protected:
    void SetUp() override {
        if (kThreadSanitized) {
            GTEST_SKIP() << "ThreadSanitizer allows no new thread in a threaded process's child";
        }
    }

    static void alone(const std::function<void()>& scenario) {
        EXPECT_TRUE(passes_in_forked_child(scenario));
    }
};

TEST_F(Daemon, AConsumerAndItsChildKeepTheirHoldsWithoutOurDescriptors) {
    Source source;
    const HandleBytes other = source.share(2);
    const HandleBytes handle = source.share(1);
    const auto consumer = start_forked([&](Channel& exporter) {
        void* seen = open_block(handle);
        const std::vector<int> programs = replace_our_descriptors();
        const auto child = start_forked([&](Channel& parent) {
            parent.read_line();
            EXPECT_TRUE(has_pattern(seen, kSize, 1));
        });
        EXPECT_TRUE(reads(other, 2));
        EXPECT_OK(umfCloseIPCHandle(seen));
        EXPECT_OK(umfxIPCTrim());
        exporter.write_line("only the child has it");
        exporter.read_line();
        child->channel().write_line("end");
        EXPECT_EQ(child->wait(), 0);
        for (const int number : programs) {
            EXPECT_EQ(open_descriptors()[number], "/dev/null");
        }
    });
    ASSERT_TRUE(consumer->channel().read_line());
    EXPECT_OK(umfFree(source.block));
    EXPECT_EQ(source.pending(), 1U);
    source.share(3);
    consumer->channel().write_line("end");
    EXPECT_EQ(consumer->wait(), 0);
    EXPECT_EQ(source.pending(), 0U);
}

TEST_F(Daemon, AnExporterWithoutOurDescriptorsHonoursHoldsAndSharesFromNewPools) {
    alone([] {
        Source old;
        const HandleBytes handle = old.share(1);
        const auto holder = start_forked([&](Channel& exporter) {
            void* seen = open_block(handle);
            exporter.write_line("open");
            exporter.read_line();
            EXPECT_TRUE(has_pattern(seen, kSize, 1));
            EXPECT_OK(umfCloseIPCHandle(seen));
        });
        ASSERT_TRUE(holder->channel().read_line());
        replace_our_descriptors();
        Source fresh;
        const HandleBytes later = fresh.share(2);
        EXPECT_TRUE(reads_by_socket(later, 2));
        EXPECT_OK(umfFree(old.block));
        EXPECT_EQ(old.pending(), 1U);
        holder->channel().write_line("close");
        EXPECT_EQ(holder->wait(), 0);
        EXPECT_EQ(old.pending(), 0U);
        // Destroying a provider may tell of the descriptor that it has lost.
        _exit(HasFailure() ? 1 : 0);
    });
}

TEST_F(Daemon, TheSocketFollowsAChangeOfUser) {
    if (geteuid() != 0) {
        GTEST_SKIP() << "only root can change its user";
    }
    alone([] {
        Source source;
        const HandleBytes handle = source.share(1);
        ASSERT_TRUE(setgid(kNobody) == 0 && setuid(kNobody) == 0);
        EXPECT_TRUE(reads_by_socket(handle, 1));
    });
}

TEST_F(Daemon, OurThreadsEndWithTheirJobsAndComeBack) {
    if (ran_in_new_process({.environment = {{"UMF_MONITOR", "1"}}})) {
        return;
    }
    const size_t own = count_threads();
    Source source;
    for (uint64_t round = 0; round < 2; ++round) {
        const HandleBytes handle = source.share(round);
        EXPECT_TRUE(reads_by_socket(handle, round));
        EXPECT_TRUE(reads(handle, round));
        EXPECT_GT(count_threads(), own + 1);
        source.pool.reset();
        EXPECT_TRUE(eventually([&] { return count_threads() == own; }));
        source.pool = make_disjoint_pool(source.provider.get());
    }
}

TEST_F(Daemon, OurThreadsServeUntilTheProgramsLastOneEndsAndNoLonger) {
    if (kSanitized) {
        GTEST_SKIP() << "a leak check at exit needs the first thread";
    }
    const auto program = start_forked([](Channel& parent) {
        static Source source;
        static const HandleBytes handle = source.share(1);
        EXPECT_TRUE(reads(handle, 1));
        std::thread([&parent] {
            std::this_thread::sleep_for(std::chrono::milliseconds(600));
            parent.write_line(reads_by_socket(handle, 1) ? "served" : "refused");
        }).detach();
        // As pthread_exit, but with no unwinding through the test framework.
        syscall(SYS_exit, 0);
    });
    EXPECT_EQ(program->channel().read_line(), "served");
    EXPECT_EQ(program->wait(std::chrono::seconds(20)), 0);
}

TEST_F(Daemon, AnIdleConsumerLetsGoOfADeadExportersMemory) {
    alone([] {
        Exporter exporter;
        const Provider provider = make_shared_os_provider();
        const Pool pool = make_pool(umfProxyPoolOps(), provider.get());
        const auto kept = [] {
            return count_lines("/proc/self/maps", "memfd:umf") + open_descriptors().size();
        };
        const size_t before = kept();
        EXPECT_OK(try_open(pool, exporter.handle));
        EXPECT_GT(kept(), before);
        kill(static_cast<pid_t>(exporter.process->id()), SIGKILL);
        EXPECT_TRUE(eventually([&] { return kept() == before; }));
    });
}

TEST_F(Daemon, ImportsTakeAQuarterOfTheDescriptorsAndGiveWayToAShortage) {
    alone([] {
        const std::deque<Exporter> exporters(25);
        const size_t own = open_descriptors().size();
        set_limit(RLIMIT_NOFILE, 128);
        std::vector<void*> blocks;
        for (const Exporter& exporter : exporters) {
            std::optional<DescriptorShortage> shortage;
            if (&exporter == &exporters.back()) {
                shortage.emplace();
            }
            blocks.push_back(open_block(exporter.handle));
            shortage.reset();
            ASSERT_LE(open_descriptors().size(), own + 128 / 4);
        }
        for (const Exporter& exporter : exporters) {
            EXPECT_TRUE(reads(exporter.handle, 1));
            exporter.process->kill();
        }
        for (void* seen : blocks) {
            EXPECT_TRUE(seen != nullptr && has_pattern(seen, kSize, 1));
        }
    });
}

TEST_F(Daemon, SharingWorksUnderASmallLimitOnFileSizes) {
    alone([] {
        set_limit(RLIMIT_FSIZE, 4 * kMiB);
        Source source;
        for (uint64_t seed = 0; seed < 1000; ++seed) {
            ASSERT_TRUE(reads(source.share(seed), seed));
        }
    });
}

} // namespace
} // namespace umf::test
