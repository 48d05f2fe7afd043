// The allocation patterns by which heaps are usually compared. Every thread does the same amount of
// work whatever their number, from a fixed seed, uses its blocks, and frees them all.
#include "api.hpp"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <cstdint>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

namespace umf::bench {
namespace {

constexpr size_t kPage = 4096;

struct Load {
    size_t threads;
    double scale;

    size_t times(size_t usual) const {
        return std::max<size_t>(1, static_cast<size_t>(static_cast<double>(usual) * scale));
    }
};

class Random {
public:
    explicit Random(size_t seed) : state_(seed * 0x9e3779b97f4a7c15 + 1) {}

    size_t below(size_t limit) {
        state_ = state_ * 6364136223846793005 + 1442695040888963407;
        return (state_ >> 32) * limit >> 32;
    }

    // Each doubling from `least` is as likely as the next.
    size_t size(size_t least, size_t doublings) {
        const size_t floor = least << below(doublings);
        return floor + below(floor);
    }

private:
    uint64_t state_;
};

char* checked(void* block) {
    require(block != nullptr, "allocate");
    return static_cast<char*>(block);
}

// A new block, with a byte written to each of its pages.
char* take(size_t size) {
    char* block = checked(api::malloc(size));
    block[0] = 1;
    for (size_t offset = kPage; offset < size; offset += kPage) {
        block[offset] = 1;
    }
    return block;
}

void give_back(char* block) {
    if (block != nullptr) {
        require(block[0] == 1, "a block keeps its contents");
        api::free(block);
    }
}

void replace(char*& block, size_t size) {
    give_back(block);
    block = take(size);
}

template <class Blocks>
void give_all_back(Blocks& blocks) {
    for (char*& block : blocks) {
        give_back(std::exchange(block, nullptr));
    }
}

// The first lane runs on the main thread, so that a row of one thread is a single-threaded program.
template <class Work>
void in_lanes(const Load& load, Work work) {
    std::vector<std::jthread> threads;
    for (size_t lane = 1; lane < load.threads; ++lane) {
        threads.emplace_back(work, lane);
    }
    work(size_t{0});
}

void small(const Load& load) {
    in_lanes(load, [&](size_t lane) {
        Random random(lane);
        std::array<char*, 64> blocks{};
        for (size_t round = load.times(600'000); round > 0; --round) {
            const size_t count = 1 + random.below(blocks.size());
            for (size_t index = 0; index < count; ++index) {
                blocks[index] = take(random.size(8, 5));
            }
            for (size_t index = 0; index < count; ++index) {
                give_back(blocks[round % 2 == 0 ? index : count - 1 - index]);
            }
        }
    });
}

void server(const Load& load) {
    in_lanes(load, [&](size_t lane) {
        Random random(lane);
        std::vector<char*> blocks(5000);
        for (size_t generation = load.times(100); generation > 0; --generation) {
            const std::jthread successor([&] {
                for (size_t step = 0; step < 100'000; ++step) {
                    char*& block = blocks[random.below(blocks.size())];
                    replace(block, 8 + random.below(1000));
                }
            });
        }
        give_all_back(blocks);
    });
}

using Batch = std::array<char*, 2048>;

// Batches are large, so that the queue's own cost is small.
class BatchQueue {
public:
    void push(Batch* batch) {
        const std::lock_guard lock(mutex_);
        batches_.push_back(batch);
        filled_.notify_one();
    }

    Batch* pop() {
        std::unique_lock lock(mutex_);
        filled_.wait(lock, [&] { return !batches_.empty(); });
        Batch* batch = batches_.front();
        batches_.pop_front();
        return batch;
    }

private:
    std::mutex mutex_;
    std::condition_variable filled_;
    std::deque<Batch*> batches_;
};

void handoff(const Load& load) {
    require(load.threads % 2 == 0, "producers and consumers need an even number of threads");
    std::vector<Batch> batches(8 * load.threads);
    BatchQueue empty;
    BatchQueue full;
    for (Batch& batch : batches) {
        empty.push(&batch);
    }
    in_lanes(load, [&](size_t lane) {
        Random random(lane);
        for (size_t round = load.times(4000); round > 0; --round) {
            if (lane % 2 == 0) {
                Batch* batch = empty.pop();
                std::generate(batch->begin(), batch->end(),
                              [&] { return take(random.size(16, 4)); });
                full.push(batch);
            } else {
                Batch* batch = full.pop();
                give_all_back(*batch);
                empty.push(batch);
            }
        }
    });
}

void survivors(const Load& load) {
    in_lanes(load, [&](size_t lane) {
        Random random(lane);
        std::vector<char*> young(20'000);
        std::vector<char*> old(20'000);
        for (size_t phase = load.times(80); phase > 0; --phase) {
            // The sizes shift between phases, so one phase's holes do not fit the next.
            const size_t least = size_t{8} << phase % 4;
            for (size_t step = 0; step < 3 * young.size(); ++step) {
                char*& block = young[random.below(young.size())];
                replace(block, random.size(least, step % 32 == 0 ? 11 : 5));
                if (random.below(64) == 0) {
                    std::swap(block, old[random.below(old.size())]);
                }
            }
            give_all_back(young);
        }
        give_all_back(old);
    });
}

// Each thread starts by freeing a neighbour of the others' blocks. A heap that hands it out again,
// or that serves several threads from one cache line, makes their writes collide.
void false_sharing(const Load& load) {
    std::vector<char*> neighbours(load.threads);
    std::generate(neighbours.begin(), neighbours.end(), [] { return take(8); });
    in_lanes(load, [&](size_t lane) {
        give_back(neighbours[lane]);
        for (size_t round = load.times(400'000); round > 0; --round) {
            char* block = take(8);
            volatile char* bytes = block;
            for (size_t write = 0; write < 500; ++write) {
                const size_t at = 1 + write % 4;
                bytes[at] = static_cast<char>(write);
                require(bytes[at] == static_cast<char>(write), "a block has one owner");
            }
            give_back(block);
        }
    });
}

void large(const Load& load) {
    in_lanes(load, [&](size_t lane) {
        Random random(lane);
        std::array<char*, 16> blocks{};
        for (size_t step = load.times(3000); step > 0; --step) {
            char*& block = blocks[random.below(blocks.size())];
            replace(block, random.size(64 << 10, 8));
        }
        give_all_back(blocks);
    });
}

// Only a header is written, so the time is the heap's own.
void large_headers(const Load& load) {
    in_lanes(load, [&](size_t lane) {
        Random random(lane);
        std::array<char*, 16> blocks{};
        for (size_t step = load.times(1'500'000); step > 0; --step) {
            char*& block = blocks[random.below(blocks.size())];
            give_back(block);
            block = checked(api::malloc(random.size(64 << 10, 4)));
            block[0] = 1;
        }
        give_all_back(blocks);
    });
}

// Buffers grow side by side, an eighth at a time. Most end small, and a few at up to 16 MiB.
void growth(const Load& load) {
    struct Buffer {
        char* bytes = nullptr;
        size_t size = 0;
        size_t final_size = 0;
    };
    in_lanes(load, [&](size_t lane) {
        Random random(lane);
        std::array<Buffer, 16> buffers{};
        for (size_t step = load.times(700'000); step > 0; --step) {
            Buffer& buffer = buffers[random.below(buffers.size())];
            if (buffer.size >= buffer.final_size) {
                give_back(buffer.bytes);
                buffer = {nullptr, 0, random.size(64, random.below(64) == 0 ? 18 : 10)};
            }
            const size_t more = 24 + buffer.size / 8;
            buffer.bytes = checked(api::realloc(buffer.bytes, buffer.size + more));
            std::memset(buffer.bytes + buffer.size, 1, more);
            buffer.size += more;
        }
        for (const Buffer& buffer : buffers) {
            give_back(buffer.bytes);
        }
    });
}

// Small records, and now and then a large table of which little is used.
void zeroed(const Load& load) {
    in_lanes(load, [&](size_t lane) {
        Random random(lane);
        std::vector<char*> blocks(1024);
        for (size_t step = load.times(3'000'000); step > 0; --step) {
            const size_t size = step % 8192 == 0 ? random.size(256 << 10, 6) : random.size(16, 8);
            char*& block = blocks[random.below(blocks.size())];
            give_back(block);
            block = checked(api::calloc(1, size));
            char& somewhere = block[random.below(size)];
            require(block[0] == 0 && somewhere == 0, "calloc gives zeros");
            block[0] = somewhere = 1;
        }
        give_all_back(blocks);
    });
}

struct Node {
    Node* left;
    Node* right;
};

// NOLINTBEGIN(misc-no-recursion)
Node* plant(size_t depth) {
    auto* node = reinterpret_cast<Node*>(checked(api::malloc(sizeof(Node))));
    *node = depth == 0 ? Node{} : Node{plant(depth - 1), plant(depth - 1)};
    return node;
}

size_t fell(Node* node) {
    const size_t count = node->left == nullptr ? 1 : 1 + fell(node->left) + fell(node->right);
    api::free(node);
    return count;
}
// NOLINTEND(misc-no-recursion)

void trees(const Load& load) {
    in_lanes(load, [&](size_t lane) {
        Random random(lane);
        Node* lasting = plant(17);
        for (size_t round = load.times(400); round > 0; --round) {
            const size_t depth = 4 + random.below(14);
            require(fell(plant(depth)) == (size_t{2} << depth) - 1, "a tree keeps its nodes");
        }
        fell(lasting);
    });
}

template <class T>
struct Allocator {
    using value_type = T;

    Allocator() = default;
    template <class Other>
    explicit(false) Allocator(const Allocator<Other>& /*other*/) {}
    T* allocate(size_t count) {
        return reinterpret_cast<T*>(checked(api::malloc(count * sizeof(T))));
    }
    void deallocate(T* block, size_t /*count*/) { api::free(block); }
    bool operator==(const Allocator&) const = default;
};

// Workers build documents of strings, and swap them with those in a store that they all share.
void documents(const Load& load) {
    using Text = std::basic_string<char, std::char_traits<char>, Allocator<char>>;
    using Document = std::map<Text, Text, std::less<>, Allocator<std::pair<const Text, Text>>>;
    struct Entry {
        std::mutex mutex;
        Document document;
    };
    std::vector<Entry> store(2048 * load.threads);
    in_lanes(load, [&](size_t lane) {
        Random random(lane);
        for (size_t request = load.times(60'000); request > 0; --request) {
            Document document;
            Text reply;
            for (size_t field = 4 + random.below(16); field > 0; --field) {
                Text name(8 + random.below(24), static_cast<char>('a' + field));
                reply += document[std::move(name)].assign(random.size(8, 6), 'v');
            }
            Entry& entry = store[random.below(store.size())];
            const std::lock_guard lock(entry.mutex);
            entry.document.swap(document);
        }
    });
}

constexpr std::pair<std::string_view, void (*)(const Load&)> kPatterns[] = {
    {"small", small},
    {"server", server},
    {"handoff", handoff},
    {"survivors", survivors},
    {"large", large},
    {"false-sharing", false_sharing},
    {"realloc", growth},
    {"calloc", zeroed},
    {"trees", trees},
    {"documents", documents},
    {"large-headers", large_headers}};

} // namespace
} // namespace umf::bench

int main(int argc, char** argv) {
    using namespace umf::bench;
    require(argc == 4, "usage: PATTERN THREADS SCALE");
    const Load load{std::strtoul(argv[2], nullptr, 10), std::strtod(argv[3], nullptr)};
    const auto* pattern = std::find_if(std::begin(kPatterns), std::end(kPatterns),
                                       [&](const auto& known) { return known.first == argv[1]; });
    require(pattern != std::end(kPatterns), "a known pattern");
    require(load.threads > 0 && load.scale > 0, "THREADS and SCALE above 0");
    pattern->second(load);
}
