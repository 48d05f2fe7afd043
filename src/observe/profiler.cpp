#include "observe/profiler.hpp"

#include "heap/slab_heap.hpp"
#include "observe/profile_store.hpp"
#include "utils/hash_table.hpp"
#include "utils/os/platform.hpp"
#include "utils/os/system.hpp"
#include "utils/setting_text.hpp"

namespace umf::profile {
namespace {

constexpr size_t kDefaultInterval = 128 * kKiB;
constexpr size_t kLongestInterval = size_t{1} << 40;

// Exponential with mean 1, from random bits. The library does without libm.
double exponential(uint64_t bits) {
    constexpr double kLogOfTwo = 0.6931471805599453;
    const int zeros = std::countl_zero(bits | 1);
    const double fraction = static_cast<double>((bits | 1) << zeros >> 11) * 0x1p-53;
    // For x from 1/2 to 1, -log x is 2 artanh((1 - x) / (1 + x)).
    const double ratio = (1 - fraction) / (1 + fraction);
    const double square = ratio * ratio;
    return zeros * kLogOfTwo + 2 * ratio * (1 + square * (1. / 3 + square * (.2 + square / 7)));
}

// The malloc replacement frees a block that is exactly Live with no call to the pool.
void keep_off_fast_path(Pool& pool, void* block) {
    heap::SlabHeap* heap = pool.watched_heap();
    if (heap::Slab* slab = heap != nullptr ? heap::Slab::find(address_of(block), heap) : nullptr) {
        report_cleanup(
            heap::SlabHeap::access(*slab, address_of(block), heap::Access::Export).code());
    }
}

class Profiler final : public BlockWatcher {
public:
    bool is_on() const { return interval_.load(std::memory_order_acquire) != 0; }

    umf_result_t start(std::string_view folder, size_t interval) {
        if constexpr (os::kIsWindows) {
            return fail(kNotSupported, "the profiler exists only on Linux");
        }
        const Lock lock(mutex_);
        // The program may change its working directory, and then fork.
        UMF_TRY(folder.empty() ? kOk : os::make_absolute(os::FilePath(folder).c_str(), folder_));
        UMF_TRY(begin_in_this_process(interval));
        interval_ = interval;
        return kOk;
    }

    void allocated(Pool& pool, void* block, size_t size) override {
        ThreadState& thread = peek_thread();
        if (size < thread.bytes_until_sample) [[likely]] {
            thread.bytes_until_sample -= size;
        } else {
            end_count(pool, block, size);
        }
    }

    void* start_free(Pool& pool, void* block) override {
        if (tally_of(address_of(block)).load(std::memory_order_relaxed) == 0) [[likely]] {
            return nullptr;
        }
        const Lock lock(mutex_);
        Sampled* found = by_address_.find_if(
            address_of(block), [&](const Sampled& sampled) { return sampled.pool == &pool; });
        if (found != nullptr) {
            unlist(*found);
        }
        return found;
    }

    void finish_free(void* record, bool freed) override {
        const Lock lock(mutex_);
        if (freed) {
            discard(*static_cast<Sampled*>(record));
        } else {
            list(*static_cast<Sampled*>(record));
        }
    }

    void pool_ended(Pool& pool) override {
        const Lock lock(mutex_);
        if (PoolSamples* samples = by_pool_.find(address_of(&pool))) {
            for (Sampled& sampled : samples->all) {
                unlist(sampled);
                discard(sampled);
            }
            by_pool_.remove(*samples);
            delete samples;
        }
    }

private:
    struct PoolSamples;

    struct Sampled : metadata::Object {
        uintptr_t key = 0;
        Sampled* next_in_bucket = nullptr;
        Link<Sampled> link;
        const Pool* pool = nullptr;
        PoolSamples* siblings = nullptr;
        // Its place is in the store of the process that allocated it.
        ProcessStamp made_in;
        uint32_t place = 0;
    };

    struct PoolSamples : metadata::Object {
        uintptr_t key = 0;
        PoolSamples* next_in_bucket = nullptr;
        List<Sampled, &Sampled::link> all;
    };

    static constexpr unsigned kTallyBits = 16;

    // Counts sampled blocks by a hash of their address, so that most frees need no lock.
    static std::atomic<uint32_t>& tally_of(uintptr_t address) {
        static constinit std::atomic<uint32_t> tallies[1U << kTallyBits];
        return tallies[hash_of(address) >> (64 - kTallyBits)];
    }

    // A forked child leaves its parent's store, and reports only what it allocates itself.
    umf_result_t begin_in_this_process(size_t interval) UMF_REQUIRES(mutex_) {
        std::destroy_at(&store_);
        std::construct_at(&store_);
        begun_in_ = {};
        draws_ = os::random_word().value_or(os::process_id());
        return opening_ = store_.open(folder_.c_str(), interval);
    }

    size_t draw() {
        const uint64_t bits = mix(draws_.fetch_add(kGoldenRatio, std::memory_order_relaxed));
        return static_cast<size_t>(exponential(bits) * static_cast<double>(interval_.load())) + 1;
    }

    UMF_NOINLINE void end_count(Pool& pool, void* block, size_t size) {
        const os::KeepLastError kept;
        ThreadState* thread = this_thread();
        if (thread == nullptr) {
            return;
        }
        // A thread starts with no count.
        const bool chosen = thread->bytes_until_sample != 0 || size >= draw();
        thread->bytes_until_sample = draw();
        // The C library may call malloc for us while we hold a lock. A failure is only counted.
        if (chosen && !inside_fork_gate() && sample(pool, block, size) == kOk) {
            keep_off_fast_path(pool, block);
        }
    }

    umf_result_t sample(Pool& pool, void* block, size_t size) {
        Record record;
        record.kind = Record::OfSample;
        record.sample.size = size;
        const std::string_view name = pool.registered_name();
        std::memset(record.sample.pool, 0, sizeof record.sample.pool);
        std::copy_n(name.data(), std::min(name.size(), sizeof record.sample.pool - 1),
                    record.sample.pool);
        const size_t depth = os::capture_call_stack(record.sample.frames, kMostFrames);
        record.length = static_cast<uint32_t>(offsetof(Sample, frames) + depth * sizeof(uint64_t));
        UMF_TRY(refer_to_modules({record.sample.frames, depth}));
        auto made = make<Sampled>();
        UMF_TRY(made);
        (*made)->key = address_of(block);
        (*made)->pool = &pool;
        const Lock lock(mutex_);
        UMF_TRY(provide_store());
        UMF_TRY(samples_of(pool).store(&(*made)->siblings));
        UMF_TRY(store_.add(record).store(&(*made)->place));
        list(*made->release());
        return kOk;
    }

    umf_result_t provide_store() UMF_REQUIRES(mutex_) {
        return begun_in_.inherited() ? begin_in_this_process(interval_) : opening_;
    }

    umf_result_t refer_to_modules(std::span<uint64_t> frames) {
        os::LoadedCode code;
        uint64_t number = 0;
        for (uint64_t& frame : frames) {
            if (!code.range.contains(frame - 1)) {
                // An old loader takes a lock for this, under which it may call malloc.
                code = os::loaded_code_at(frame - 1);
                const Lock lock(mutex_);
                UMF_TRY(provide_store());
                number = code.range.size != 0 ? store_.number_of(code) : 0;
            }
            frame = number != 0 ? number << kAddressBits | (frame - code.bias) : frame;
        }
        return kOk;
    }

    Result<PoolSamples*> samples_of(const Pool& pool) UMF_REQUIRES(mutex_) {
        if (PoolSamples* found = by_pool_.find(address_of(&pool))) {
            return found;
        }
        auto made = make<PoolSamples>();
        UMF_TRY(made);
        (*made)->key = address_of(&pool);
        by_pool_.insert(**made);
        return made->release();
    }

    void list(Sampled& sampled) UMF_REQUIRES(mutex_) {
        by_address_.insert(sampled);
        sampled.siblings->all.push_back(sampled);
        ++tally_of(sampled.key);
    }

    void unlist(Sampled& sampled) UMF_REQUIRES(mutex_) {
        by_address_.remove(sampled);
        sampled.siblings->all.remove(sampled);
        --tally_of(sampled.key);
    }

    void discard(Sampled& sampled) UMF_REQUIRES(mutex_) {
        if (!sampled.made_in.inherited()) {
            store_.remove(sampled.place);
        }
        delete &sampled;
    }

    std::atomic<size_t> interval_{0};
    std::atomic<uint64_t> draws_{0};
    Mutex mutex_;
    os::FilePath folder_ UMF_GUARDED_BY(mutex_);
    Store store_ UMF_GUARDED_BY(mutex_);
    umf_result_t opening_ UMF_GUARDED_BY(mutex_) = kOk;
    ProcessStamp begun_in_ UMF_GUARDED_BY(mutex_) = ProcessStamp::none();
    HashTable<Sampled, uintptr_t> by_address_ UMF_GUARDED_BY(mutex_);
    HashTable<PoolSamples, uintptr_t> by_pool_ UMF_GUARDED_BY(mutex_);
};

constinit Immortal<Profiler> profiler;

size_t interval_setting() {
    const std::string_view text = environment_setting("UMF_PROFILE_INTERVAL");
    const size_t interval = text.empty() ? kDefaultInterval : parse_size(text).value_or(0);
    if (interval == 0 || interval > kLongestInterval) {
        warn_unusable("UMF_PROFILE_INTERVAL", text, "it is not a size from 1 byte to 1 TiB");
        return kDefaultInterval;
    }
    return interval;
}

} // namespace

void configure() {
    const std::string_view folder = environment_setting("UMF_PROFILE_DIR");
    if (!profiler->is_on() && environment_switch("UMF_PROFILE", !folder.empty()) &&
        profiler->start(folder, interval_setting()) != kOk) {
        const char* variable = folder.empty() ? "UMF_PROFILE" : "UMF_PROFILE_DIR";
        warn_unusable(variable, environment_setting(variable), last_error_text());
    }
}

void watch_if_wanted(Pool& pool) {
    if (profiler->is_on()) {
        pool.watch(*profiler);
    }
}

size_t* bytes_until_sample() {
    ThreadState* thread = profiler->is_on() ? this_thread() : nullptr;
    return thread != nullptr ? &thread->bytes_until_sample : nullptr;
}

} // namespace umf::profile
