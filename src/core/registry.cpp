#include "core/registry.hpp"

#include "core/pool.hpp"

namespace umf {
namespace {

constinit Roll providers;
constinit Roll pools;

// The threads that were visiting do not exist in a child.
constinit ForkHandler fork_handler{.in_child = [] {
    providers.forget_visitors();
    pools.forget_visitors();
}};

} // namespace

bool Listed::is_plain(std::string_view name) {
    const auto allowed = [](char letter) {
        return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
               (letter >= '0' && letter <= '9') || letter == '_' || letter == '-';
    };
    return !name.empty() && name.size() <= kLongestName &&
           std::all_of(name.begin(), name.end(), allowed);
}

void Listed::set_listed_name(const char* name) {
    plain_ = name != nullptr && name_.assign(name) && is_plain(name_.view());
}

void Roll::add(Listed& item) {
    const Lock lock(mutex_);
    items_.push_back(item);
}

void Roll::hide(Listed& item, uint32_t own_visits) {
    item.hidden_ = true;
    for (Backoff backoff; item.visitors_ != own_visits;) {
        const Unlock unlocked(mutex_);
        backoff.pause();
    }
}

bool Roll::remove(Listed& item) {
    const Lock lock(mutex_);
    const bool was_shown = !item.hidden_;
    hide(item, 0);
    items_.remove(item);
    return was_shown;
}

void Roll::hide_if(FunctionRef<bool(Listed&)> chosen) {
    for_each([&](Listed& item) {
        if (chosen(item)) {
            const Lock lock(mutex_);
            hide(item, 1);
        }
    });
}

void Roll::for_each(FunctionRef<void(Listed&)> visit) {
    on_fork(fork_handler);
    const Lock lock(mutex_);
    for (Listed* item = items_.first(); item != nullptr; item = item->link_.next) {
        if (item->hidden_) {
            continue;
        }
        const uint32_t epoch = fork_epoch();
        ++item->visitors_;
        {
            const Unlock unlocked(mutex_);
            visit(*item);
        }
        item->visitors_ -= epoch == fork_epoch() ? 1 : 0;
    }
}

void Roll::hide_all() {
    const Lock lock(mutex_);
    for (Listed& item : items_) {
        item.hidden_ = true;
    }
}

void Roll::forget_visitors() {
    for (Listed& item : items_) {
        item.visitors_ = 0;
    }
}

Roll& live_providers() {
    return providers;
}

Roll& live_pools() {
    return pools;
}

void for_each_provider(FunctionRef<void(Provider&)> visit) {
    providers.for_each([&](Listed& item) { visit(static_cast<Provider&>(item)); });
}

void for_each_pool(FunctionRef<void(Pool&)> visit) {
    pools.for_each([&](Listed& item) { visit(static_cast<Pool&>(item)); });
}

} // namespace umf
