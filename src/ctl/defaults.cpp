#include "ctl/defaults.hpp"

#include "ctl/config.hpp"
#include "utils/text.hpp"

namespace umf::ctl {
namespace {

constinit Immortal<Defaults> for_providers;
constinit Immortal<Defaults> for_pools;

} // namespace

Defaults& provider_defaults() {
    return *for_providers;
}

Defaults& pool_defaults() {
    return *for_pools;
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

Defaults::Entry* Defaults::find(std::string_view key) {
    Entry* found = std::find_if(entries_.begin(), entries_.end(),
                                [&](const Entry& entry) { return entry.key_text() == key; });
    return found != entries_.end() ? found : nullptr;
}

umf_result_t Defaults::store(const Query& query) {
    auto entry = Entry::of(query.rest(), {static_cast<const char*>(query.argument()), query.size()},
                           query.source());
    UMF_TRY(entry);
    const Lock lock(mutex_);
    if (Entry* earlier = find(query.rest())) {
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
    const Entry* entry = find(query.rest());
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
        Entry* stored = find(entry.key_text());
        if (stored == nullptr || std::exchange(stored->warned, true)) {
            return;
        }
    }
    warn_unusable(this == &pool_defaults() ? "umf.pool.default" : "umf.provider.default",
                  entry.key_text(), reason, entry.source);
}

umf_result_t Defaults::deliver(const char* name, FunctionRef<umf_result_t(Query&)> receive) {
    const std::string_view prefix = name != nullptr ? name : "";
    Vector<Entry> matching;
    {
        const Lock lock(mutex_);
        for (const Entry& entry : entries_) {
            if (starts_with(entry.key_text(), prefix) && entry.key[prefix.size()] == '.') {
                auto copy = Entry::of(entry.key_text(), entry.value, entry.source);
                UMF_TRY(copy);
                UMF_TRY(matching.push_back(std::move(*copy)));
            }
        }
    }
    for (const Entry& entry : matching) {
        if (const char* reason = try_write(entry.source, &entry.key[prefix.size() + 1],
                                           entry.value.data(), entry.value.size(), receive)) {
            warn_once(entry, reason);
        }
    }
    return kOk;
}

void Defaults::clear() {
    const Lock lock(mutex_);
    entries_ = {};
}

} // namespace umf::ctl
