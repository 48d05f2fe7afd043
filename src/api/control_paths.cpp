#include "api/control_paths.hpp"

#include "core/budget_control.hpp"
#include "ctl/defaults.hpp"
#include "ctl/logger.hpp"
#include "observe/statistics.hpp"

namespace umf::api {
namespace {

using ctl::Query;

// The providers, or the pools.
struct Family {
    const char* noun;
    Registry& live;
    ctl::Defaults& defaults;
    Registered& (*from_handle)(void* handle);
    umf_result_t (*answer)(Registered& object, const Query& query);
};

Family providers() {
    return {"provider", live_providers, ctl::provider_defaults(),
            [](void* handle) -> Registered& {
                return *Provider::from(static_cast<umf_memory_provider_handle_t>(handle));
            },
            [](Registered& provider, const Query& query) {
                return static_cast<Provider&>(provider).control(query);
            }};
}

Family pools() {
    return {"pool", live_pools, ctl::pool_defaults(),
            [](void* handle) -> Registered& {
                return *Pool::from(static_cast<umf_memory_pool_handle_t>(handle));
            },
            [](Registered& pool, const Query& query) {
                return answer_with_statistics(static_cast<Pool&>(pool), query);
            }};
}

umf_result_t answer_by_handle(const Family& family, Query& query) {
    const auto handle = query.take_handle();
    if (!handle || *query.rest() == '\0') {
        return kInvalidPath;
    }
    return *handle != nullptr ? family.answer(family.from_handle(*handle), query)
                              : fail(kInvalidArgument, "the %s handle is NULL", family.noun);
}

umf_result_t answer_by_name(const Family& family, Query& query) {
    const std::string_view name = query.take_word();
    const auto index = query.take_index();
    if (*query.rest() == '\0') {
        return kInvalidPath;
    }
    size_t count = 0;
    family.live.for_each([&](Registered& object) { count += object.answers_to(name) ? 1 : 0; });
    if (!query.has_placeholder() && query.is("count")) {
        return index ? fail(kInvalidArgument, "count takes no index") : query.read_only(count);
    }
    const Text<Registered::kLongestName> shown(name);
    if (query.reads() && !index && count > 1) {
        return fail(kInvalidArgument, "%zu %ss are named %s; put an index after the name", count,
                    family.noun, shown.c_str());
    }
    const auto wanted = query.reads() ? index.value_or(0) : index;
    umf_result_t result = kOk;
    count = 0;
    family.live.for_each([&](Registered& object) {
        if (object.answers_to(name)) {
            if (wanted.value_or(count) == count) {
                keep_first_failure(result, family.answer(object, query));
            }
            ++count;
        }
    });
    return wanted.value_or(0) < count ? result
                                      : fail(kInvalidArgument, "%zu %ss are named \"%s\"", count,
                                             family.noun, shown.c_str());
}

umf_result_t answer_for(const Family& family, Query& query) {
    if (query.enter("by_handle")) {
        return answer_by_handle(family, query);
    }
    if (query.enter("by_name")) {
        return answer_by_name(family, query);
    }
    return query.enter("default") ? family.defaults.answer(query) : kInvalidPath;
}

} // namespace

umf_result_t answer_from_root(Query& query) {
    if (query.enter("umf.pool")) {
        return answer_for(pools(), query);
    }
    if (query.enter("umf.provider")) {
        return answer_for(providers(), query);
    }
    if (query.enter("umf.budget")) {
        return answer_for_named_budget(query);
    }
    return query.enter("umf.logger") ? ctl::answer_for_logger(query) : kInvalidPath;
}

} // namespace umf::api
