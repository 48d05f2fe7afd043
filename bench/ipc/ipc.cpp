// IPC with disjoint pools over anonymous shared memory. Handles come from a second process.
#include "harness/pools.hpp"

#include <umf/ipc.h>
#include <umf/pools/pool_disjoint.h>

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <numeric>
#include <optional>
#include <random>
#include <vector>

namespace umf::bench {
namespace {

struct SharedPool : Pool {
    SharedPool() : Pool(umfDisjointPoolOps(), UMF_MEM_MAP_SHARED) {}

    umf_ipc_handler_handle_t handler() const {
        umf_ipc_handler_handle_t handler = nullptr;
        check(umfPoolGetIPCHandler(get(), &handler));
        return handler;
    }
};

/// A child process that exports blocks, each starting with its index, and stays until dismissed.
class Exporter {
public:
    Exporter(size_t count, size_t size) {
        int ends[2];
        if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) != 0 || (child_ = fork()) < 0) {
            fail("starting the exporter", errno);
        }
        socket_ = ends[child_ == 0 ? 0 : 1];
        close(ends[child_ == 0 ? 1 : 0]);
        if (child_ == 0) {
            serve(count, size);
            _exit(0);
        }
        for (size_t i = 0; i < count; ++i) {
            char bytes[8 * kKiB];
            const ssize_t length = recv(socket_, bytes, sizeof bytes, 0);
            if (length <= 0) {
                fail("receiving a handle", errno);
            }
            handles_.emplace_back(bytes, bytes + length);
        }
    }
    Exporter(const Exporter&) = delete;
    ~Exporter() {
        close(socket_);
        waitpid(child_, nullptr, 0);
    }

    umf_ipc_handle_t handle(size_t index) {
        return reinterpret_cast<umf_ipc_handle_t>(handles_[index].data());
    }

private:
    void serve(size_t count, size_t size) const {
        const SharedPool pool;
        for (size_t i = 0; i < count; ++i) {
            auto* block = static_cast<size_t*>(pool.allocate(size));
            *block = i;
            umf_ipc_handle_t handle = nullptr;
            size_t length = 0;
            check(umfGetIPCHandle(block, &handle, &length));
            if (send(socket_, handle, length, 0) < 0) {
                fail("sending a handle", errno);
            }
            check(umfPutIPCHandle(handle));
        }
        char dismissal = 0;
        recv(socket_, &dismissal, 1, 0);
    }

    pid_t child_ = -1;
    int socket_ = -1;
    std::vector<std::vector<char>> handles_;
};

class GetAndPut {
public:
    void run(size_t count) {
        umf_ipc_handle_t handle = nullptr;
        size_t length = 0;
        for (size_t i = 0; i < count; ++i) {
            check(umfGetIPCHandle(block_, &handle, &length));
            check(umfPutIPCHandle(handle));
        }
    }

private:
    SharedPool pool_;
    void* block_ = pool_.allocate(4 * kKiB);
};

/// Opens and closes blocks in turn that nothing else holds open, but whose region is mapped
/// already.
class Reopen {
public:
    explicit Reopen(size_t blocks) : exporter_(blocks, 4 * kKiB), last_(blocks - 1) { run(1); }

    void run(size_t count) {
        umf_ipc_handler_handle_t handler = pool_.handler();
        const umf_ipc_handle_t handles[] = {exporter_.handle(0), exporter_.handle(last_)};
        void* block = nullptr;
        for (size_t i = 0; i < count; ++i) {
            check(umfOpenIPCHandle(handler, handles[i % 2], &block));
            check(umfCloseIPCHandle(block));
        }
    }

private:
    Exporter exporter_;
    size_t last_;
    SharedPool pool_;
};

/// Each pass has a new pool, and so no mappings. Making and destroying it is not timed.
class FirstOpen {
public:
    explicit FirstOpen(bool shuffled) {
        std::iota(order_.begin(), order_.end(), 0);
        if (shuffled) {
            std::shuffle(order_.begin(), order_.end(), std::mt19937(1));
        }
    }

    void run(benchmark::State& state) {
        std::optional<SharedPool> pool;
        while (state.KeepRunningBatch(kBlocks)) {
            state.PauseTiming();
            umf_ipc_handler_handle_t handler = pool.emplace().handler();
            state.ResumeTiming();
            for (const size_t i : order_) {
                void* block = nullptr;
                check(umfOpenIPCHandle(handler, exporter_.handle(i), &block));
                if (*static_cast<const size_t*>(block) != i) {
                    throw std::runtime_error("a handle opened the wrong bytes");
                }
                check(umfCloseIPCHandle(block));
            }
        }
    }

private:
    static constexpr size_t kBlocks = 512;
    Exporter exporter_{kBlocks, kMiB};
    std::vector<size_t> order_ = std::vector<size_t>(kBlocks);
};

} // namespace

void register_benchmarks() {
    add<GetAndPut>("ipc/get-put");
    add<Reopen>("ipc/reopen", size_t{1});
    add<Reopen>("ipc/reopen-two", size_t{2});
    add<FirstOpen>("ipc/first-open", false)->UseRealTime();
    add<FirstOpen>("ipc/first-open-shuffled", true)->UseRealTime();
}

} // namespace umf::bench
