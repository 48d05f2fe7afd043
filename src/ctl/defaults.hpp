// Values that wait for the providers and pools of a name to be created.
#pragma once

#include "ctl/query.hpp"
#include "utils/mutex.hpp"
#include "utils/vector.hpp"

namespace umf::ctl {

// Thread-safe.
class Defaults : Pinned {
public:
    static constexpr size_t kMostKeys = 16384;

    // The rest of the query's path is the key.
    umf_result_t answer(const Query& query);

    // Writes each value whose key starts with the name, in the order of the store and with no lock
    // held. Only a shortage of memory is a failure; a value that is refused gets a warning.
    umf_result_t deliver(const char* name, FunctionRef<umf_result_t(Query&)> receive);

    void clear();

private:
    struct Entry {
        // Terminated.
        Vector<char> key;
        Vector<char> value;
        umf_ctl_query_source_t source = CTL_QUERY_PROGRAMMATIC;
        bool warned = false;

        std::string_view key_text() const { return {key.data(), key.size() - 1}; }
        static Result<Entry> of(std::string_view key, std::span<const char> value,
                                umf_ctl_query_source_t source);
    };

    Entry* find(std::string_view key);
    umf_result_t store(const Query& query);
    void warn_once(const Entry& entry, const char* reason);

    Mutex mutex_;
    Vector<Entry> entries_;
};

Defaults& provider_defaults();
Defaults& pool_defaults();

} // namespace umf::ctl
