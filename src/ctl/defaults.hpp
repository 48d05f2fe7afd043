// Values that wait for the providers and pools of a name to be created.
#pragma once

#include "ctl/query.hpp"
#include "utils/mutex.hpp"
#include "utils/vector.hpp"

namespace umf::ctl {

// Whether a provider's key, which starts with the provider's name, is or was meant as its budget.
bool is_cap(std::string_view key);

// Thread-safe.
class Defaults : Pinned {
public:
    static constexpr size_t kMostKeys = 16384;

    enum class For { Providers, Pools };

    constexpr explicit Defaults(For family) : family_(family) {}

    // The rest of the query's path is the key.
    umf_result_t answer(const Query& query);

    // Writes each value whose key starts with the name, in the order of the store and with no lock
    // held. A value that is refused gets a warning, and is a failure only if it is a cap.
    umf_result_t deliver(const char* name, FunctionRef<umf_result_t(Query&)> receive);

    void clear();

private:
    struct Entry {
        // Terminated.
        Vector<char> key;
        Vector<char> value;
        umf_ctl_query_source_t source = CTL_QUERY_PROGRAMMATIC;
        bool delivered = false;
        bool warned = false;

        std::string_view key_text() const { return {key.data(), key.size() - 1}; }
        bool is_typed() const { return source == CTL_QUERY_CONFIG_INPUT; }
        static Result<Entry> of(std::string_view key, std::span<const char> value,
                                umf_ctl_query_source_t source);
    };

    bool is_built_in(std::string_view name, bool in_any_case) const;
    bool is_for(const Entry& entry, std::string_view name) const;
    Entry* find(std::string_view key, bool typed) UMF_REQUIRES(mutex_);
    umf_result_t store(const Query& query);
    Result<Vector<Entry>> copy_for(std::string_view name);
    void warn_once(const Entry& entry, const char* reason);
    void warn_of_stray_caps(std::string_view uncapped);

    const For family_;
    Mutex mutex_;
    Vector<Entry> entries_ UMF_GUARDED_BY(mutex_);
};

Defaults& provider_defaults();
Defaults& pool_defaults();

} // namespace umf::ctl
