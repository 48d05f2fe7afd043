#include "observe/monitor.hpp"

#include "ipc/exporter.hpp"
#include "observe/snapshot_layout.hpp"
#include "observe/statistics.hpp"
#include "utils/hash.hpp"
#include "utils/log.hpp"
#include "utils/os/background_thread.hpp"
#include "utils/os/heap_object.hpp"
#include "utils/os/memory.hpp"
#include "utils/os/platform.hpp"
#include "utils/os/shared_object.hpp"
#include "utils/os/system.hpp"
#include "utils/os/thread.hpp"

namespace umf::monitor {
namespace {

constexpr uint64_t kPeriodMs = 250;
// It rests this many times as long as it works, however large the pools are.
constexpr uint64_t kRestPerWork = 20;
constexpr uint64_t kLongestRestMs = 60000;

void copy_name(snapshot::Name& to, std::string_view name) {
    std::copy_n(name.data(), std::min(name.size(), sizeof to), to);
}

class Publisher : public metadata::Object {
public:
    umf_result_t open() {
        const NoFork no_fork;
        auto object = os::create_fixed_object(snapshot::kLabel, snapshot::kObjectSize);
        UMF_TRY(object);
        UMF_TRY(os::Mapping::of(*object, {.size = snapshot::kObjectSize}).store(&mapping_));
        if constexpr (!os::kIsWindows) {
            *object = os::move_aside(std::move(*object));
        }
        object_.reset(std::move(*object));
        return kOk;
    }

    [[noreturn]] void run() {
        while (true) {
            const uint64_t start = os::monotonic_milliseconds();
            publish();
            const uint64_t rest = (os::monotonic_milliseconds() - start) * kRestPerWork;
            os::sleep_microseconds(
                static_cast<unsigned>(std::clamp(rest, kPeriodMs, kLongestRestMs) * 1000));
        }
    }

    void publish() {
        pools_.clear();
        holds_.clear();
        truncated_ = false;
        for_each_pool([&](Pool& pool) { add(pool); });

        auto* header = static_cast<snapshot::Header*>(mapping_.address());
        auto* pools = reinterpret_cast<snapshot::PoolRecord*>(header + 1);
        auto* holds =
            reinterpret_cast<snapshot::HoldRecord*>(std::copy(pools_.begin(), pools_.end(), pools));
        const auto* end = std::copy(holds_.begin(), holds_.end(), holds);
        *header = {.checksum = 0,
                   .version = snapshot::kVersion,
                   .pool_count = static_cast<uint32_t>(pools_.size()),
                   .hold_count = static_cast<uint32_t>(holds_.size()),
                   .truncated = truncated_ ? 1U : 0U,
                   .taken_at_ms = os::monotonic_milliseconds()};
        const uintptr_t checked = address_of(header) + sizeof header->checksum;
        header->checksum = checksum(pointer_to(checked), address_of(end) - checked);
    }

private:
    void add(Pool& pool) {
        const auto index = static_cast<uint32_t>(pools_.size());
        if (index == snapshot::kMostPools || pools_.push_back({}) != kOk) {
            truncated_ = true;
            return;
        }
        snapshot::PoolRecord& record = pools_.back();
        copy_name(record.name, pool.listed_name());
        copy_name(record.provider, pool.provider().real().listed_name());
        record.stats = gather_statistics(pool);
        if (const BudgetRef budget = pool.provider().meter().budget()) {
            copy_name(record.budget_name, budget->name().view());
            record.budget_id = budget->id();
            record.budget = budget->stats();
        }
        ipc::for_each_export(pool, [&](const ipc::Export& block) {
            if (!truncated_) {
                block.for_each_holder([&](uint32_t process) {
                    add({block.range.base, block.range.size, index, process,
                         block.freed ? 1U : 0U});
                });
            }
        });
    }

    void add(const snapshot::HoldRecord& hold) {
        truncated_ |= holds_.size() == snapshot::kMostHolds || holds_.push_back(hold) != kOk;
    }

    os::UninheritedHandle object_;
    os::Mapping mapping_;
    Vector<snapshot::PoolRecord> pools_;
    Vector<snapshot::HoldRecord> holds_;
    bool truncated_ = false;
};

constinit std::atomic<bool> is_wanted{false};
// 1 + the fork epoch in which it was started.
constinit std::atomic<uint32_t> started{0};

umf_result_t start() {
    auto publisher = make<Publisher>();
    UMF_TRY(publisher);
    UMF_TRY((*publisher)->open());
    (*publisher)->publish();
    Publisher* running = publisher->release();
    const umf_result_t result = os::start_background_thread(
        snapshot::kLabel, [](void* self) { static_cast<Publisher*>(self)->run(); }, running);
    if (result != kOk) {
        delete running;
    }
    return result;
}

} // namespace

void set_wanted(bool wanted) {
    is_wanted = wanted;
}

void start_if_wanted() {
    if (is_wanted && started.exchange(fork_epoch() + 1) != fork_epoch() + 1 && start() != kOk) {
        log::Site site(log::Level::Warning);
        site.even_without_output = true;
        log::write(site, "UMF_MONITOR has no effect: %s", last_error_text());
    }
}

} // namespace umf::monitor
