#include "ctl/logger.hpp"

#include "utils/log.hpp"

namespace umf::ctl {
namespace {

umf_result_t level_leaf(const Query& query, std::atomic<log::Level>& level) {
    if (query.reads()) {
        return query.read_only(static_cast<int>(level.load()));
    }
    auto number = query.written<int>();
    UMF_TRY(number);
    if (*number < 0 || *number > static_cast<int>(log::Level::Fatal)) {
        return fail(kInvalidArgument, "a level is 0 (debug) to 4 (fatal), not %d", *number);
    }
    level = static_cast<log::Level>(*number);
    return kOk;
}

} // namespace

umf_result_t answer_for_logger(const Query& query) {
    log::Settings& settings = log::settings();
    if (query.is("timestamp")) {
        return query.read_write(settings.timestamp);
    }
    if (query.is("pid")) {
        return query.read_write(settings.pid);
    }
    if (query.is("level")) {
        return level_leaf(query, settings.level);
    }
    if (query.is("flush_level")) {
        return level_leaf(query, settings.flush_level);
    }
    if (query.is("output")) {
        return query.reads() ? query.read_text(log::output_name().view())
                             : query.with_terminated_text(
                                   [](const char* text) { return log::set_output(text); });
    }
    return kInvalidPath;
}

} // namespace umf::ctl
