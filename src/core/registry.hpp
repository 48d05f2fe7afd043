// The live providers and pools, in the order of their creation.
#pragma once

#include "utils/function_ref.hpp"
#include "utils/list.hpp"
#include "utils/mutex.hpp"
#include "utils/text.hpp"

namespace umf {

class Pool;
class Provider;

// The base of what a Registry lists.
class Registered {
public:
    static constexpr size_t kLongestName = 64;

    // Whether a name may stand in a control path.
    static bool is_plain(std::string_view name);

    // The name at creation, cut to kLongestName.
    std::string_view registered_name() const { return name_.view(); }
    bool answers_to(std::string_view name) const { return plain_ && name_.view() == name; }
    bool inherited() const { return created_in_.inherited(); }

protected:
    void register_name(const char* name);

private:
    friend class Registry;
    Text<kLongestName> name_;
    bool plain_ = false;
    bool hidden_ = false;
    ProcessStamp created_in_;
    // Visits by a parent's threads never end in its child.
    ProcessStamp visited_in_;
    uint32_t visitors_ = 0;
    Link<Registered> link_;
};

class Registry : Pinned {
public:
    void add(Registered& item);

    // Waits until nobody is visiting the item. False if it had been hidden.
    bool remove(Registered& item);

    // No lock is held during a visit, and the item outlasts it.
    void for_each(FunctionRef<void(Registered&)> visit);

    // Later visits miss the items that `chosen` picks. Waits until nobody else is visiting them.
    void hide_if(FunctionRef<bool(Registered&)> chosen);

    // For the library's teardown: visits miss every present item from now on.
    void hide_all();

private:
    void hide(Registered& item, uint32_t own_visits) UMF_REQUIRES(mutex_);

    Mutex mutex_;
    Condition visit_ended_;
    List<Registered, &Registered::link_> items_ UMF_GUARDED_BY(mutex_);
};

extern constinit Registry live_providers;
extern constinit Registry live_pools;
void for_each_provider(FunctionRef<void(Provider&)> visit);
void for_each_pool(FunctionRef<void(Pool&)> visit);

} // namespace umf
