// The workload of the SQLite example, on a pool through its hooks and on the C library's heap.
#include "harness/pools.hpp"
#include "hooks/sqlite_hooks.h"

#include <umf/pools/pool_scalable.h>

#include <optional>

#include <sys/resource.h>

namespace umf::bench {
namespace {

double peak_resident_mib() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return static_cast<double>(usage.ru_maxrss) / kKiB;
}

// A process runs only one of the two, since the peak is the process's.
class Database {
public:
    Database(bool on_pool, bool counts_memory) {
        expect_ok(sqlite3_config(SQLITE_CONFIG_MEMSTATUS, counts_memory ? 1 : 0));
        if (on_pool) {
            expect_ok(install_hooks(pool_.emplace().get()));
        }
    }
    Database(const Database&) = delete;
    ~Database() { sqlite3_shutdown(); }

    void run(benchmark::State& state) {
        while (state.KeepRunning()) {
            sqlite3* database = nullptr;
            expect_ok(sqlite3_open(":memory:", &database));
            expect_ok(run_workload(database, 200000));
            expect_ok(sqlite3_close(database));
        }
        state.counters["MiB"] = peak_resident_mib();
    }

private:
    static void expect_ok(int result) {
        if (result != SQLITE_OK) {
            fail("SQLite", result);
        }
    }

    std::optional<DefaultPool<umfScalablePoolOps>> pool_;
};

} // namespace

void register_benchmarks() {
    add<Database>("hooks/sqlite", true, true)->Iterations(1);
    add<Database>("glibc/sqlite", false, true)->Iterations(1);
    add<Database>("hooks/uncounted", true, false)->Iterations(1);
    add<Database>("glibc/uncounted", false, false)->Iterations(1);
}

} // namespace umf::bench
