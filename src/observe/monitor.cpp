#include "observe/monitor.hpp"

#include "ipc/channel/end.hpp"
#include "ipc/exporter.hpp"
#include "ipc/named_block.hpp"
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

// It sleeps this many times as long as it works, however large the pools are.
constexpr uint64_t kSleepPerWork = 20;
constexpr uint64_t kLongestSleepMs = 60000;

template <size_t kRoom>
void copy_name(char (&to)[kRoom], std::string_view name) {
    std::copy_n(name.data(), std::min(name.size(), sizeof to), to);
}

class Publisher final : public os::BackgroundThread {
public:
    constexpr Publisher() : BackgroundThread(snapshot::kLabel) {}

private:
    umf_result_t prepare() override {
        if constexpr (os::kIsWindows) {
            return fail(kNotSupported, "the monitor exists only on Linux");
        }
        // A forked child's copies may have been in the middle of a change.
        std::construct_at(&pools_);
        std::construct_at(&holds_);
        std::construct_at(&names_);
        UMF_TRY(open());
        publish();
        return kOk;
    }

    void finish() override {
        const NoFork no_fork;
        object_.reset({});
        mapping_ = {};
        pools_ = {};
        holds_ = {};
        names_ = {};
    }

    bool has_job() override {
        bool any = false;
        for_each_pool([&](Pool& /*pool*/) { any = true; });
        ipc::NamedBlock::for_each([&](const auto& /*named*/) { any = true; });
        ipc::channel::End::for_each([&](auto& /*end*/) { any = true; });
        return any;
    }

    void work() override {
        os::sleep_microseconds(kTickMs * 1000);
        const uint64_t start = os::monotonic_milliseconds();
        if (start < due_) {
            return;
        }
        if (object_.lost()) {
            report_cleanup(open());
        }
        publish();
        const uint64_t end = os::monotonic_milliseconds();
        due_ = end + std::min((end - start) * kSleepPerWork, kLongestSleepMs);
    }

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

    void publish() {
        pools_.clear();
        holds_.clear();
        truncated_ = false;
        for_each_pool([&](Pool& pool) { add(pool); });
        gather_names();

        auto* header = static_cast<snapshot::Header*>(mapping_.address());
        auto* pools = reinterpret_cast<snapshot::PoolRecord*>(header + 1);
        auto* holds =
            reinterpret_cast<snapshot::HoldRecord*>(std::copy(pools_.begin(), pools_.end(), pools));
        auto* names =
            reinterpret_cast<snapshot::NameRecord*>(std::copy(holds_.begin(), holds_.end(), holds));
        const auto* end = std::copy(names_.begin(), names_.end(), names);
        *header = {.checksum = 0,
                   .version = snapshot::kVersion,
                   .pool_count = static_cast<uint32_t>(pools_.size()),
                   .hold_count = static_cast<uint32_t>(holds_.size()),
                   .truncated = truncated_ ? 1U : 0U,
                   .name_count = names_.size(),
                   .taken_at_ms = os::monotonic_milliseconds()};
        const uintptr_t checked = address_of(header) + sizeof header->checksum;
        header->checksum = checksum(pointer_to(checked), address_of(end) - checked);
    }

    void add(Pool& pool) {
        const auto index = static_cast<uint32_t>(pools_.size());
        if (index == snapshot::kMostPools || pools_.push_back({}) != kOk) {
            truncated_ = true;
            return;
        }
        snapshot::PoolRecord& record = pools_.back();
        copy_name(record.name, pool.registered_name());
        copy_name(record.provider,
                  pool.has_parts() ? "(tiers)" : pool.provider().real().registered_name());
        record.stats = gather_statistics(pool);
        if (const BudgetRef budget = pool.provider().ledger().budget();
            budget && !pool.has_parts()) {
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

    void gather_names() {
        using Kind = snapshot::NameRecord::Kind;
        names_.clear();
        const auto add = [&](std::string_view name, snapshot::NameRecord record) {
            copy_name(record.name, name);
            truncated_ |= names_.size() == snapshot::kMostNames || names_.push_back(record) != kOk;
        };
        ipc::NamedBlock::for_each([&](const ipc::NamedBlock::Summary& named) {
            add(named.name,
                {{}, named.creating ? Kind::BlockBeingCreated : Kind::Block, named.size, {}});
        });
        ipc::channel::End::for_each([&](ipc::channel::End& end) {
            const bool sends = end.role() == ipc::channel::Role::Sender;
            add(end.name(), {{}, sends ? Kind::Sender : Kind::Receiver, 0, end.statistics()});
        });
    }

    void add(const snapshot::HoldRecord& hold) {
        truncated_ |= holds_.size() == snapshot::kMostHolds || holds_.push_back(hold) != kOk;
    }

    os::UninheritedHandle object_;
    os::Mapping mapping_;
    Vector<snapshot::PoolRecord> pools_;
    Vector<snapshot::HoldRecord> holds_;
    Vector<snapshot::NameRecord> names_;
    bool truncated_ = false;
    uint64_t due_ = 0;
};

constinit std::atomic<bool> is_wanted{false};
constinit Immortal<Publisher> publisher;

} // namespace

void set_wanted(bool wanted) {
    is_wanted = wanted;
}

void start_if_wanted() {
    if (is_wanted && publisher->ensure_running() != kOk && is_wanted.exchange(false)) {
        log::Site site(log::Level::Warning);
        site.even_without_output = true;
        log::write(site, "UMF_MONITOR has no effect: %s", last_error_text());
    }
}

} // namespace umf::monitor
