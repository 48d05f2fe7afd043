// One measurement between two processes: bench_channel TRANSPORT TEST BYTES COUNT prints a number.
// For each message the sender gets a block and writes its number there, and the receiver checks it.
#include <umf/ext/umf.hpp>

#ifdef WITH_ICEORYX
extern "C" {
#include <iceoryx_binding_c/api.h>
}
#endif

#include <algorithm>
#include <csignal>
#include <iostream>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;

struct Setup {
    std::string out;
    std::string in;
    size_t bytes;
    bool polls;
    int socket;
};

void require(bool condition, const char* what) {
    if (!condition) {
        throw std::runtime_error(what);
    }
}

uint64_t number_at(const void* bytes) {
    uint64_t number = 0;
    std::memcpy(&number, bytes, sizeof number);
    return number;
}

enum class Way { kGive, kFree, kInline };

template <Way kWay>
class Umf {
public:
    explicit Umf(const Setup& setup) : setup_(setup), in_(setup.in), out_(setup.out) {}

    void send(uint64_t number) {
        if constexpr (kWay == Way::kInline) {
            std::memcpy(message_.header, &number, sizeof number);
            out_.send({reinterpret_cast<char*>(message_.header), setup_.bytes});
        } else {
            umfx::block block = kWay == Way::kGive ? out_.allocate(pool_, setup_.bytes)
                                                   : umfx::block(pool_, setup_.bytes);
            std::memcpy(block.data(), &number, sizeof number);
            kWay == Way::kGive ? out_.send(std::move(block)) : out_.send(block);
        }
    }

    uint64_t receive() {
        umf_result_t result = UMFX_RESULT_TIMED_OUT;
        while (result == UMFX_RESULT_TIMED_OUT) {
            result = umfxChannelReceive(in_.get(), &message_, setup_.polls ? 0 : UMFX_FOREVER);
        }
        umfx::check(result);
        const uint64_t number = number_at(kWay == Way::kInline ? message_.header : message_.block);
        umfx::check(umfxChannelRelease(message_.block));
        return number;
    }

private:
    Setup setup_;
    umfx::pool pool_{umfx::provider::os(UMF_MEM_MAP_SHARED)};
    umfx::receiver in_;
    umfx::sender out_;
    umfx_message_t message_{};
};

class Socket {
public:
    explicit Socket(const Setup& setup) : setup_(setup), buffer_(setup.bytes) {}

    void send(uint64_t number) {
        std::memcpy(buffer_.data(), &number, sizeof number);
        require(write(setup_.socket, buffer_.data(), buffer_.size()) == std::ssize(buffer_),
                "write");
    }

    uint64_t receive() {
        for (size_t done = 0; done < buffer_.size();) {
            const ssize_t got = recv(setup_.socket, &buffer_[done], buffer_.size() - done,
                                     setup_.polls ? MSG_DONTWAIT : 0);
            require(got > 0 || (got < 0 && errno == EAGAIN), "recv");
            done += static_cast<size_t>(std::max<ssize_t>(got, 0));
        }
        return number_at(buffer_.data());
    }

private:
    Setup setup_;
    std::vector<char> buffer_;
};

#ifdef WITH_ICEORYX
// Set up as our channel is: a queue of 64 that drops nothing.
class Iceoryx {
public:
    explicit Iceoryx(const Setup& setup) : setup_(setup) {
        iox_set_loglevel(Iceoryx_LogLevel_Error);
        iox_runtime_init(setup.out.c_str());
        iox_pub_options_t sending;
        iox_pub_options_init(&sending);
        sending.subscriberTooSlowPolicy = ConsumerTooSlowPolicy_WAIT_FOR_CONSUMER;
        out_ = iox_pub_init(&out_storage_, "umf", "bench", setup.out.c_str(), &sending);
        iox_sub_options_t receiving;
        iox_sub_options_init(&receiving);
        receiving.queueCapacity = 64;
        receiving.queueFullPolicy = QueueFullPolicy_BLOCK_PRODUCER;
        in_ = iox_sub_init(&in_storage_, "umf", "bench", setup.in.c_str(), &receiving);
        if (!setup.polls) {
            waits_ = iox_ws_init(&waits_storage_);
            iox_ws_attach_subscriber_state(waits_, in_, SubscriberState_HAS_DATA, 0, nullptr);
        }
        while (!iox_pub_has_subscribers(out_)) {
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
    }

    void send(uint64_t number) {
        void* chunk = nullptr;
        require(iox_pub_loan_chunk(out_, &chunk, static_cast<uint32_t>(setup_.bytes)) ==
                    AllocationResult_SUCCESS,
                "iox_pub_loan_chunk");
        std::memcpy(chunk, &number, sizeof number);
        iox_pub_publish_chunk(out_, chunk);
    }

    uint64_t receive() {
        const void* chunk = nullptr;
        while (iox_sub_take_chunk(in_, &chunk) != ChunkReceiveResult_SUCCESS) {
            iox_notification_info_t event = nullptr;
            if (uint64_t missed = 0; waits_ != nullptr) {
                iox_ws_wait(waits_, &event, 1, &missed);
            }
        }
        const uint64_t number = number_at(chunk);
        iox_sub_release_chunk(in_, chunk);
        return number;
    }

private:
    Setup setup_;
    iox_pub_storage_t out_storage_{};
    iox_sub_storage_t in_storage_{};
    iox_ws_storage_t waits_storage_{};
    iox_pub_t out_ = nullptr;
    iox_sub_t in_ = nullptr;
    iox_ws_t waits_ = nullptr;
};
#endif

uint64_t now_ns() {
    return static_cast<uint64_t>(Clock::now().time_since_epoch() / std::chrono::nanoseconds(1));
}

// Polled, it is half a round trip. Sleeping, the sender pauses until the receiver is surely asleep,
// and the message carries the time. Each test runs twice, the first time to warm up.
template <class Transport>
double run(const std::string& test, const Setup& setup, bool leads, uint64_t count) {
    Transport transport(setup);
    double result = 0;
    for (int pass = 0; pass < 2; ++pass) {
        const uint64_t start = now_ns();
        std::vector<uint64_t> delays;
        for (uint64_t number = 0; number < count; ++number) {
            if (test == "sleeping" && leads) {
                const uint64_t sent_at = transport.receive();
                delays.push_back(now_ns() - sent_at);
            } else if (test == "sleeping") {
                std::this_thread::sleep_for(std::chrono::microseconds(200));
                transport.send(now_ns());
            } else {
                if (leads) {
                    transport.send(number);
                }
                require((leads && test == "rate") || transport.receive() == number,
                        "a wrong message");
                if (!leads && test == "polled") {
                    transport.send(number);
                }
            }
        }
        leads ? static_cast<void>(transport.receive()) : transport.send(0);
        const double each = static_cast<double>(now_ns() - start) / static_cast<double>(count);
        std::sort(delays.begin(), delays.end());
        result = !delays.empty()  ? static_cast<double>(delays[delays.size() / 2])
                 : test == "rate" ? 1e9 / each
                                  : each / 2;
    }
    leads ? transport.send(0) : static_cast<void>(transport.receive());
    return result;
}

// Seconds to fill a fresh block and have a peer read it.
double fill(bool announces, const Setup& setup, bool leads) {
    const umfx::receiver in(setup.in);
    const umfx::sender out(setup.out);
    if (!leads) {
        const auto message = in.receive();
        const uint64_t* words = message->data<uint64_t>();
        require(std::all_of(words, words + setup.bytes / 8,
                            [](uint64_t word) { return word == UINT64_MAX; }),
                "a wrong block");
        out.send("read");
        return 0;
    }
    const umfx::pool pool(umfx::provider::os(UMF_MEM_MAP_SHARED));
    const uint64_t start = now_ns();
    const umfx::block block(pool, setup.bytes);
    umfx::check(announces ? umfxWillFill(block.get(), block.size()) : UMF_RESULT_SUCCESS);
    std::memset(block.get(), 0xff, block.size());
    out.send(block);
    in.receive();
    return static_cast<double>(now_ns() - start) / 1e9;
}

double measure(const std::string& transport, const std::string& test, const Setup& setup,
               bool leads, uint64_t count) {
    if (test == "fill") {
        return fill(transport == "announced", setup, leads);
    }
#ifdef WITH_ICEORYX
    if (transport == "iceoryx") {
        return run<Iceoryx>(test, setup, leads, count);
    }
#endif
    const auto chosen = transport == "give"     ? run<Umf<Way::kGive>>
                        : transport == "free"   ? run<Umf<Way::kFree>>
                        : transport == "inline" ? run<Umf<Way::kInline>>
                        : transport == "socket" ? run<Socket>
                                                : nullptr;
    require(chosen != nullptr, "this build has no such transport");
    return chosen(test, setup, leads, count);
}

} // namespace

int main(int count, char** words) try {
    require(count == 5, "usage: bench_channel TRANSPORT TEST BYTES COUNT");
    const std::string test = words[2];
    const std::string name = "bench-" + std::to_string(getpid());
    int sockets[2];
    require(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0, "socketpair");
    const pid_t child = fork();
    require(child >= 0, "fork");
    const bool leads = child != 0;
    require(leads || prctl(PR_SET_PDEATHSIG, SIGKILL) == 0, "prctl");
    const Setup setup{name + (leads ? "a" : "b"), name + (leads ? "b" : "a"), std::stoull(words[3]),
                      test != "sleeping", sockets[leads ? 0 : 1]};
    const double result = measure(words[1], test, setup, leads, std::stoull(words[4]));
    if (int status = 0; leads) {
        require(waitpid(child, &status, 0) == child && status == 0, "the peer failed");
        std::cout << result << '\n';
    }
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
