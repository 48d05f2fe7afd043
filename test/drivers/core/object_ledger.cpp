#include "object_ledger.hpp"

#include "control.h"

#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

namespace test_driver {
namespace {

using Counts = std::map<std::string_view, size_t>;

struct Ledger {
    std::mutex mutex;
    Counts calls;
    Counts live;
    size_t misuses = 0;
    std::string fail_name;
    size_t fail_countdown = 0;
    int fail_result = 0;
    const char* failed_call = nullptr;
};

struct Interlude {
    const char* name;
    void (*action)(void*);
    void* data;
};

thread_local Interlude interlude;

// Never destroyed: exit handlers still call the driver.
Ledger& ledger() {
    static auto* const instance = new Ledger;
    return *instance;
}

size_t sum(const Counts& counts, const char* key) {
    const std::lock_guard lock(ledger().mutex);
    size_t total = 0;
    for (const auto& [name, count] : counts) {
        total += key == nullptr || name == key ? count : 0;
    }
    return total;
}

__attribute__((destructor)) void check_at_exit() {
    const size_t live = testDriverLiveObjects(nullptr);
    if (std::getenv("TEST_DRIVER_STRICT_EXIT") != nullptr && live + testDriverMisuses() != 0) {
        std::fprintf(stderr, "test driver: %zu live objects and %zu misuses at exit\n", live,
                     testDriverMisuses());
        std::fflush(nullptr);
        std::_Exit(97);
    }
}

} // namespace

int enter(const char* name) {
    if (interlude.name != nullptr && std::string_view(interlude.name) == name) {
        interlude.name = nullptr;
        interlude.action(interlude.data);
    }
    Ledger& books = ledger();
    const std::lock_guard lock(books.mutex);
    ++books.calls[name];
    const bool matches = books.fail_name.empty() || books.fail_name == name;
    if (books.fail_countdown == 0 || !matches || --books.fail_countdown != 0) {
        return 0;
    }
    books.failed_call = name;
    return books.fail_result;
}

void misuse(const char* what) {
    const std::lock_guard lock(ledger().mutex);
    ++ledger().misuses;
    std::fprintf(stderr, "test driver: misuse: %s\n", what);
}

Counted::Counted(const char* kind) : kind_(kind) {
    const std::lock_guard lock(ledger().mutex);
    ++ledger().live[kind_];
}

Counted::~Counted() {
    const std::lock_guard lock(ledger().mutex);
    --ledger().live[kind_];
}

} // namespace test_driver

using test_driver::ledger;

size_t testDriverLiveObjects(const char* kind) {
    return test_driver::sum(ledger().live, kind);
}

size_t testDriverCalls(const char* name) {
    return test_driver::sum(ledger().calls, name);
}

size_t testDriverMisuses(void) {
    const std::lock_guard lock(ledger().mutex);
    return ledger().misuses;
}

void testDriverFail(const char* name, size_t nth, int result) {
    const std::lock_guard lock(ledger().mutex);
    ledger().fail_name = name != nullptr ? name : "";
    ledger().fail_countdown = nth;
    ledger().fail_result = result;
    ledger().failed_call = nullptr;
}

void testDriverDuringNext(const char* name, void (*action)(void*), void* data) {
    test_driver::interlude = {name, action, data};
}

const char* testDriverFailedCall(void) {
    const std::lock_guard lock(ledger().mutex);
    return ledger().failed_call;
}
