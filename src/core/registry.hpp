// The live providers and pools, in the order of their creation.
#pragma once

#include "utils/function_ref.hpp"
#include "utils/list.hpp"
#include "utils/mutex.hpp"
#include "utils/text.hpp"

namespace umf {

class Pool;
class Provider;

// The base of what a Roll lists.
class Listed {
public:
    static constexpr size_t kLongestName = 64;

    // Whether a name may stand in a control path.
    static bool is_plain(std::string_view name);

    // The name at creation, cut to kLongestName.
    std::string_view listed_name() const { return name_.view(); }
    bool answers_to(std::string_view name) const { return plain_ && name_.view() == name; }
    bool inherited() const { return epoch_ != fork_epoch(); }

protected:
    void set_listed_name(const char* name);

private:
    friend class Roll;
    Text<kLongestName> name_;
    bool plain_ = false;
    bool hidden_ = false;
    uint32_t epoch_ = fork_epoch();
    uint32_t visitors_ = 0;
    Link<Listed> link_;
};

class Roll : Pinned {
public:
    void add(Listed& item);

    // Waits until nobody is visiting the item. False if it had been hidden.
    bool remove(Listed& item);

    // No lock is held during a visit, and the item outlasts it.
    void for_each(FunctionRef<void(Listed&)> visit);

    // Later visits miss the items that `chosen` picks. Waits until nobody else is visiting them.
    void hide_if(FunctionRef<bool(Listed&)> chosen);

    // For the library's teardown: visits miss every present item from now on.
    void hide_all();

    void forget_visitors();

private:
    // With the lock held.
    void hide(Listed& item, uint32_t own_visits);

    Mutex mutex_;
    List<Listed, &Listed::link_> items_;
};

Roll& live_providers();
Roll& live_pools();
void for_each_provider(FunctionRef<void(Provider&)> visit);
void for_each_pool(FunctionRef<void(Pool&)> visit);

} // namespace umf
