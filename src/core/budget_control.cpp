#include "core/budget_control.hpp"

#include "core/reclaim.hpp"

namespace umf {
namespace {

using Figure = size_t umfx_budget_stats_t::*;

Figure figure_for(const ctl::Query& query) {
    constexpr std::pair<const char*, Figure> kFigures[] = {
        {"limit", &umfx_budget_stats_t::limit},
        {"used", &umfx_budget_stats_t::used},
        {"peak", &umfx_budget_stats_t::peak},
        {"refusals", &umfx_budget_stats_t::refusals}};
    for (const auto& [path, figure] : kFigures) {
        if (query.is(path)) {
            return figure;
        }
    }
    return nullptr;
}

Result<size_t> written_limit(const ctl::Query& query) {
    auto bytes = query.written<ctl::Bytes>();
    UMF_TRY(bytes);
    return static_cast<size_t>(*bytes);
}

umf_result_t join_named_budget(Ledger& ledger, const char* name) {
    auto budget = Budget::find(name);
    UMF_TRY(budget);
    return ledger.set_budget(budget->get());
}

umf_result_t set_provider_limit(Ledger& ledger, const ctl::Query& query) {
    auto limit = written_limit(query);
    UMF_TRY(limit);
    if (const BudgetRef budget = ledger.budget()) {
        return set_budget_limit(*budget, *limit);
    }
    auto own = Budget::create(*limit);
    UMF_TRY(own);
    return ledger.set_budget(own->get());
}

} // namespace

umf_result_t answer_for_named_budget(ctl::Query query) {
    const std::string_view name = query.take_word();
    const Figure figure = figure_for(query);
    if (figure == nullptr) {
        return kInvalidPath;
    }
    if (query.writes() && figure == &umfx_budget_stats_t::limit) {
        auto limit = written_limit(query);
        UMF_TRY(limit);
        auto budget = Budget::provide(name, *limit);
        UMF_TRY(budget);
        return set_budget_limit(**budget, *limit);
    }
    auto budget = Budget::find(name);
    UMF_TRY(budget);
    return query.read_only((*budget)->stats().*figure);
}

umf_result_t answer_for_provider_budget(Ledger& ledger, const ctl::Query& query) {
    const Figure figure = figure_for(query);
    if (figure == nullptr && !query.is("name")) {
        return kInvalidPath;
    }
    if (query.writes() && figure == nullptr) {
        return query.with_terminated_text(
            [&](const char* name) { return join_named_budget(ledger, name); });
    }
    if (query.writes() && figure == &umfx_budget_stats_t::limit) {
        return set_provider_limit(ledger, query);
    }
    const BudgetRef budget = ledger.budget();
    if (!budget) {
        return fail(query.reads() ? kNotSupported : kInvalidArgument, "the provider has no budget");
    }
    return figure != nullptr ? query.read_only(budget->stats().*figure)
                             : query.read_text(budget->name().view());
}

} // namespace umf
