#include "live_pool.hpp"

#include <umf/ext/deferred.h>
#include <umf/ext/stats.h>
#include <umf/providers/provider_file_memory.h>

#include <csignal>
#include <mutex>
#include <pthread.h>
#include <thread>

namespace umfx::python {
namespace {

// Owns what a C function writes to its last argument.
template <class Owner, class Create, class... Arguments>
Owner make(Create create, Arguments... arguments) {
    decltype(Owner().get()) handle = nullptr;
    python::check(create(arguments..., &handle));
    return Owner(handle);
}

provider file_provider(const std::string& path) {
    using Params =
        owner<umf_file_memory_provider_params_handle_t, umfFileMemoryProviderParamsDestroy>;
    const auto params = make<Params>(umfFileMemoryProviderParamsCreate, c_string(path));
    python::check(umfFileMemoryProviderParamsSetVisibility(params.get(), UMF_MEM_MAP_SHARED));
    return make<provider>(umfMemoryProviderCreate, umfFileMemoryProviderOps(), params.get());
}

provider os_provider(std::vector<unsigned> nodes, bool interleave) {
    using Params = owner<umf_os_memory_provider_params_handle_t, umfOsMemoryProviderParamsDestroy>;
    const auto params = make<Params>(umfOsMemoryProviderParamsCreate);
    python::check(umfOsMemoryProviderParamsSetVisibility(params.get(), UMF_MEM_MAP_SHARED));
    if (!nodes.empty()) {
        python::check(umfOsMemoryProviderParamsSetNumaList(params.get(), nodes.data(),
                                                           static_cast<unsigned>(nodes.size())));
        python::check(umfOsMemoryProviderParamsSetNumaMode(
            params.get(), interleave ? UMF_NUMA_MODE_INTERLEAVE : UMF_NUMA_MODE_BIND));
    }
    return make<provider>(umfMemoryProviderCreate, umfOsMemoryProviderOps(), params.get());
}

// Pools that Python has dropped, and a thread that destroys each once it has settled.
class RetiredPools {
public:
    // Needs the GIL. A forked child starts afresh, since the lock may be held.
    static RetiredPools& get() {
        static RetiredPools* present = nullptr;
        if (present == nullptr || present->made_in_.inherited()) {
            present = new RetiredPools;
        }
        return *present;
    }

    void add(std::unique_ptr<LivePool> pool) {
        const std::lock_guard lock(mutex_);
        pools_.push_back(std::move(pool));
        if (!watched_) {
            sigset_t all;
            sigset_t before;
            sigfillset(&all);
            pthread_sigmask(SIG_SETMASK, &all, &before);
            // After a failure, the next pool to retire tries again.
            pthread_t thread{};
            watched_ = pthread_create(&thread, nullptr, watch, this) == 0;
            if (watched_) {
                pthread_detach(thread);
            }
            pthread_sigmask(SIG_SETMASK, &before, nullptr);
        }
    }

private:
    static void* watch(void* self) {
        pthread_setname_np(pthread_self(), "umf-retired");
        do {
            std::this_thread::sleep_for(std::chrono::milliseconds(100));
        } while (static_cast<RetiredPools*>(self)->sweep());
        return nullptr;
    }

    bool sweep() {
        std::unique_lock lock(mutex_);
        auto pools = std::exchange(pools_, {});
        lock.unlock();
        std::erase_if(pools, [](auto& pool) { return pool->settle(); });
        lock.lock();
        std::move(pools.begin(), pools.end(), std::back_inserter(pools_));
        watched_ = !pools_.empty();
        return watched_;
    }

    ProcessStamp made_in_;
    std::mutex mutex_;
    std::vector<std::unique_ptr<LivePool>> pools_;
    bool watched_ = false;
};

void retire(LivePool* dropped) {
    std::unique_ptr<LivePool> pool(dropped);
    if (pool->inherited()) {
        // CUDA can't be called in a forked child.
        static_cast<void>(pool->stream_pool() != nullptr ? pool.release() : nullptr);
    } else if (!pool->settle()) {
        RetiredPools::get().add(std::move(pool));
    }
}

} // namespace

std::shared_ptr<LivePool> LivePool::create(const PoolSettings& settings) {
    return {new LivePool(settings), retire};
}

LivePool::LivePool(const PoolSettings& settings)
    : device_(settings.device),
      provider_(settings.device != kHost
                    ? make<provider>(umfxCUDAMemoryProviderCreate, settings.device)
                : !settings.file.empty() ? file_provider(settings.file)
                                         : os_provider(settings.numa_nodes, settings.interleave)) {
    if (settings.limit) {
        budget_ = make<decltype(budget_)>(umfxBudgetCreate, *settings.limit);
        python::check(umfxMemoryProviderSetBudget(provider_.get(), budget_.get()));
    }
    if (settings.device != kHost) {
        stream_pool_ = make<decltype(stream_pool_)>(umfxCUDAStreamPoolCreate, provider_.get());
        python::check(umfxCUDAStreamPoolGetPool(stream_pool_.get(), &handle_));
    } else {
        host_pool_ = make<pool>(umfPoolCreate, umfScalablePoolOps(), provider_.get(), nullptr,
                                UMF_POOL_CREATE_FLAG_NONE);
        handle_ = host_pool_.get();
        python::check(umfxPoolSetHoldsAtFork(handle_, 1));
    }
}

bool LivePool::settle() {
    size_t pending = 0;
    umfxPoolCollect(handle_, &pending);
    if (pending != 0 && stream_pool() == nullptr) {
        umfPoolTrimMemory(handle_, 0);
    }
    return pending == 0;
}

} // namespace umfx::python
