// A SYCL program that knows nothing of this library. Its runtime serves every USM allocation
// through libumf.so.1; the program sends bytes through host, device and shared blocks from several
// threads and checks them. It has no kernels, so a plain C++ compiler builds it.
#include <sycl/sycl.hpp>

#include <dlfcn.h>

#include <cstdio>
#include <deque>
#include <future>
#include <random>
#include <stdexcept>
#include <vector>

namespace {

constexpr unsigned kThreads = 4;
constexpr int kRounds = 300;
constexpr size_t kLiveTransfers = 8;

void require(bool condition, const char* what) {
    if (!condition) {
        throw std::runtime_error(what);
    }
}

// Looks up a function of the libumf.so.1 that the runtime uses.
template <typename Function>
Function* umf_function(const char* name) {
    void* library = dlopen("libumf.so.1", RTLD_NOW | RTLD_NOLOAD);
    require(library != nullptr, "the runtime has not loaded libumf.so.1");
    void* function = dlsym(library, name);
    dlclose(library);
    require(function != nullptr, "the runtime is on another libumf.so.1");
    return reinterpret_cast<Function*>(function);
}

class Block {
public:
    Block(sycl::queue& queue, sycl::usm::alloc kind, size_t size, size_t alignment)
        : queue_(queue), bytes_(sycl::aligned_alloc<uint8_t>(alignment, size, queue, kind)) {
        static auto* const pool_by_ptr = umf_function<int(const void*, void**)>("umfPoolByPtr");
        void* pool = nullptr;
        require(bytes_ != nullptr, "an allocation failed");
        require(reinterpret_cast<uintptr_t>(bytes_) % alignment == 0, "a block is misaligned");
        require(sycl::get_pointer_type(bytes_, queue.get_context()) == kind, "wrong kind of block");
        require(pool_by_ptr(bytes_ + size - 1, &pool) == 0, "a block is in no pool");
    }
    ~Block() { sycl::free(bytes_, queue_); }
    Block(const Block&) = delete;
    Block& operator=(const Block&) = delete;

    uint8_t* bytes() const { return bytes_; }

private:
    sycl::queue& queue_;
    uint8_t* bytes_;
};

// Random bytes on their way from a host block through a device block to a shared block. They rest
// on the device while other blocks come and go, so blocks that overlap are found out.
class Transfer {
public:
    Transfer(sycl::queue& queue, size_t size, size_t alignment, std::mt19937& random)
        : queue_(queue), expected_(size), host_(queue, sycl::usm::alloc::host, size, alignment),
          device_(queue, sycl::usm::alloc::device, size, alignment),
          shared_(queue, sycl::usm::alloc::shared, size, alignment) {
        for (size_t index = 0, salt = random(); index < size; ++index) {
            host_.bytes()[index] = expected_[index] = static_cast<uint8_t>((salt + index) % 251);
        }
        upload_ = queue.memcpy(device_.bytes(), host_.bytes(), size);
    }

    void finish() {
        queue_.memcpy(shared_.bytes(), device_.bytes(), expected_.size(), upload_).wait_and_throw();
        require(std::equal(expected_.begin(), expected_.end(), shared_.bytes()) &&
                    std::equal(expected_.begin(), expected_.end(), host_.bytes()),
                "a block holds the wrong bytes");
    }

private:
    sycl::queue& queue_;
    std::vector<uint8_t> expected_;
    Block host_;
    Block device_;
    Block shared_;
    sycl::event upload_;
};

void run_transfers(const sycl::context& context, unsigned seed) {
    const std::vector<sycl::device> devices = context.get_devices();
    sycl::queue queue(context, devices[seed % devices.size()]);
    std::mt19937 random(seed);
    std::deque<Transfer> live;
    for (int round = 0; round < kRounds || !live.empty(); ++round) {
        if (round < kRounds) {
            // Up to 8 MiB, which is past the largest size that the runtime pools.
            const size_t limit = size_t{2} << random() % 23;
            live.emplace_back(queue, 1 + random() % limit, size_t{8} << random() % 10, random);
        }
        if (round >= kRounds || live.size() > kLiveTransfers) {
            live.front().finish();
            live.pop_front();
        }
    }
}

} // namespace

int main(int argc, char** argv) try {
    require(argc == 2, "give the version of the Level Zero adapter to expect, 1 or 2");
    const sycl::platform platform(sycl::gpu_selector_v);
    const std::string adapter = platform.get_info<sycl::info::platform::name>();
    require(adapter.ends_with(*argv[1] == '2' ? "Level-Zero V2" : "Level-Zero"), "another adapter");
    const sycl::context context(platform.get_devices());
    // The runtime ships a libumf.so.1 of its own, which lacks this.
    umf_function<void()>("umfxResultString");
    std::vector<std::future<void>> threads;
    for (unsigned seed = 0; seed < kThreads; ++seed) {
        threads.push_back(std::async(std::launch::async, run_transfers, context, seed));
    }
    for (auto& thread : threads) {
        thread.get();
    }
    std::printf("%s: %u checked transfers on %zu devices\n", adapter.c_str(), kThreads * kRounds,
                context.get_devices().size());
    return 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "failed: %s\n", error.what());
    return 1;
}
