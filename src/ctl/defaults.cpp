#include "ctl/defaults.hpp"

#include "ctl/config.hpp"
#include "utils/escape.hpp"
#include "utils/log.hpp"
#include "utils/setting_text.hpp"

namespace umf::ctl {
namespace {

// The build finds these in the sources.
constexpr std::string_view kProviderNames[] = {UMF_PROVIDER_NAMES};
constexpr std::string_view kPoolNames[] = {UMF_POOL_NAMES};

struct Stores {
    Defaults providers{Defaults::For::Providers};
    Defaults pools{Defaults::For::Pools};
};

constinit Immortal<Stores> stores;

std::string_view name_in(std::string_view key) {
    return take(key, key.find('.'));
}

// Whether one slip of the hand, or none, makes the one word of the other.
bool resembles(std::string_view one, std::string_view other) {
    while (!one.empty() && !other.empty() && lower_case(one.front()) == lower_case(other.front())) {
        one.remove_prefix(1);
        other.remove_prefix(1);
    }
    while (!one.empty() && !other.empty() && lower_case(one.back()) == lower_case(other.back())) {
        one.remove_suffix(1);
        other.remove_suffix(1);
    }
    return one.size() <= 2 && other.size() <= 2;
}

} // namespace

bool is_cap(std::string_view key) {
    take(key, name_in(key).size() + 1);
    return same_word(key, "limit") || resembles(take(key, key.find_first_of("._-")), "budget");
}

Defaults& provider_defaults() {
    return stores->providers;
}

Defaults& pool_defaults() {
    return stores->pools;
}

Result<Defaults::Entry> Defaults::Entry::of(std::string_view key, std::span<const char> value,
                                            umf_ctl_query_source_t source) {
    Entry entry;
    UMF_TRY(entry.key.resize(key.size() + 1));
    std::copy(key.begin(), key.end(), entry.key.begin());
    UMF_TRY(entry.value.assign(value));
    entry.source = source;
    return entry;
}

bool Defaults::is_built_in(std::string_view name, bool in_any_case) const {
    using Names = std::span<const std::string_view>;
    const Names names = family_ == For::Pools ? Names(kPoolNames) : Names(kProviderNames);
    return std::any_of(names.begin(), names.end(), [&](std::string_view own) {
        return in_any_case ? same_word(own, name) : own == name;
    });
}

bool Defaults::is_for(const Entry& entry, std::string_view name) const {
    std::string_view key = entry.key_text();
    const bool in_any_case = entry.is_typed() && is_built_in(name, false);
    return (in_any_case ? take_word_prefix(key, name) : take_prefix(key, name)) &&
           key.starts_with('.');
}

Defaults::Entry* Defaults::find(std::string_view key, bool typed) {
    const bool built_in = is_built_in(name_in(key), true);
    Entry* found = std::find_if(entries_.begin(), entries_.end(), [&](const Entry& entry) {
        return built_in && (typed || entry.is_typed()) ? same_word(entry.key_text(), key)
                                                       : entry.key_text() == key;
    });
    return found != entries_.end() ? found : nullptr;
}

umf_result_t Defaults::store(const Query& query) {
    auto entry = Entry::of(query.rest(), {static_cast<const char*>(query.argument()), query.size()},
                           query.source());
    UMF_TRY(entry);
    const Lock lock(mutex_);
    if (Entry* earlier = find(query.rest(), query.is_typed())) {
        return entry.store(earlier);
    }
    if (entries_.size() == kMostKeys) {
        return fail(kOutOfResources, "there are %zu defaults already", kMostKeys);
    }
    return entries_.push_back(std::move(*entry));
}

umf_result_t Defaults::answer(const Query& query) {
    if (*query.rest() == '\0') {
        return kInvalidPath;
    }
    if (query.has_placeholder()) {
        return fail(kNotSupported, "the key of a default can't contain {}");
    }
    if (!query.reads()) {
        return query.writes() ? store(query) : kOk;
    }
    const Lock lock(mutex_);
    const Entry* entry = find(query.rest(), false);
    if (entry == nullptr) {
        return kInvalidPath;
    }
    if (query.size() < entry->value.size()) {
        return fail(kInvalidArgument, "the default has %zu bytes, and the buffer only %zu",
                    entry->value.size(), query.size());
    }
    std::memcpy(query.argument(), entry->value.data(), entry->value.size());
    return kOk;
}

void Defaults::warn_once(const Entry& entry, const char* reason) {
    {
        const Lock lock(mutex_);
        Entry* stored = find(entry.key_text(), false);
        if (stored == nullptr || std::exchange(stored->warned, true)) {
            return;
        }
    }
    const char* origin = family_ == For::Pools ? "umf.pool.default" : "umf.provider.default";
    if (entry.is_typed()) {
        warn_unusable(origin, entry.key_text(), reason);
    } else {
        log::write(log::Level::Warning, "%s.%s is ignored: %s", origin,
                   escaped<300>(entry.key_text()).c_str(), reason);
    }
}

// A name that nothing has had may be a mistyped one, or that of a provider which is still to come.
void Defaults::warn_of_stray_caps(std::string_view uncapped) {
    Text<200> reason;
    reason.append("no provider has had that name so far, and \"%s\" is created with no cap",
                  escaped<80>(uncapped).c_str());
    Vector<Entry> stray;
    {
        const Lock lock(mutex_);
        for (const Entry& entry : entries_) {
            const std::string_view key = entry.key_text();
            // The name may have been left out, too.
            const bool unclaimed = is_cap(key) ? !is_built_in(name_in(key), entry.is_typed())
                                               : resembles(name_in(key), "budget");
            if (unclaimed && !entry.delivered && !entry.warned) {
                auto copy = Entry::of(key, {}, entry.source);
                report_cleanup(copy ? stray.push_back(std::move(*copy)) : copy.code());
            }
        }
    }
    for (const Entry& entry : stray) {
        warn_once(entry, reason.c_str());
    }
}

Result<Vector<Defaults::Entry>> Defaults::copy_for(std::string_view name) {
    Vector<Entry> copies;
    const Lock lock(mutex_);
    for (Entry& entry : entries_) {
        if (is_for(entry, name)) {
            entry.delivered = true;
            auto copy = Entry::of(entry.key_text(), entry.value, entry.source);
            UMF_TRY(copy);
            UMF_TRY(copies.push_back(std::move(*copy)));
        }
    }
    return copies;
}

umf_result_t Defaults::deliver(const char* name, FunctionRef<umf_result_t(Query&)> receive) {
    const std::string_view own = name != nullptr ? name : "";
    auto entries = copy_for(own);
    UMF_TRY(entries);
    bool capped = false;
    for (const Entry& entry : *entries) {
        const bool cap = family_ == For::Providers && is_cap(entry.key_text());
        capped |= cap;
        const char* refusal = try_write(entry.source, &entry.key[own.size() + 1],
                                        entry.value.data(), entry.value.size(), receive);
        if (refusal == nullptr) {
            continue;
        }
        Text<640> reason(refusal);
        if (!cap) {
            warn_once(entry, reason.c_str());
            continue;
        }
        reason.append("; the provider is not created without its cap");
        warn_once(entry, reason.c_str());
        return fail(kInvalidArgument, "umf.provider.default.%s can't be used: %s",
                    escaped<300>(entry.key_text()).c_str(), reason.c_str());
    }
    if (family_ == For::Providers && !capped) {
        warn_of_stray_caps(own);
    }
    return kOk;
}

void Defaults::clear() {
    const Lock lock(mutex_);
    entries_ = {};
}

} // namespace umf::ctl
