#include "core/registry.hpp"

#include "core/pool.hpp"

namespace umf {

constinit Registry live_providers;
constinit Registry live_pools;

bool Registered::is_plain(std::string_view name) {
    const auto allowed = [](char letter) {
        return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
               (letter >= '0' && letter <= '9') || letter == '_' || letter == '-';
    };
    return !name.empty() && name.size() <= kLongestName &&
           std::all_of(name.begin(), name.end(), allowed);
}

void Registered::register_name(const char* name) {
    plain_ = name != nullptr && name_.assign(name) && is_plain(name_.view());
}

void Registry::add(Registered& item) {
    const Lock lock(mutex_);
    items_.push_back(item);
}

void Registry::hide(Registered& item, uint32_t own_visits) {
    item.hidden_ = true;
    while (!item.visited_in_.inherited() && item.visitors_ != own_visits) {
        visit_ended_.wait(mutex_);
    }
}

bool Registry::remove(Registered& item) {
    const Lock lock(mutex_);
    const bool was_shown = !item.hidden_;
    hide(item, 0);
    items_.remove(item);
    return was_shown;
}

void Registry::hide_if(FunctionRef<bool(Registered&)> chosen) {
    for_each([&](Registered& item) {
        if (chosen(item)) {
            const Lock lock(mutex_);
            hide(item, 1);
        }
    });
}

void Registry::for_each(FunctionRef<void(Registered&)> visit) {
    const Lock lock(mutex_);
    for (Registered* item = items_.first(); item != nullptr; item = item->link_.next) {
        if (item->hidden_) {
            continue;
        }
        const ProcessStamp began_in;
        item->visitors_ =
            std::exchange(item->visited_in_, began_in).inherited() ? 1 : item->visitors_ + 1;
        {
            const Unlock unlocked(mutex_);
            visit(*item);
        }
        item->visitors_ -= began_in.inherited() ? 0 : 1;
        visit_ended_.notify_all();
    }
}

void Registry::hide_all() {
    const Lock lock(mutex_);
    for (Registered& item : items_) {
        item.hidden_ = true;
    }
}

void for_each_provider(FunctionRef<void(Provider&)> visit) {
    live_providers.for_each([&](Registered& item) { visit(static_cast<Provider&>(item)); });
}

void for_each_pool(FunctionRef<void(Pool&)> visit) {
    live_pools.for_each([&](Registered& item) { visit(static_cast<Pool&>(item)); });
}

} // namespace umf
