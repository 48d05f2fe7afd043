#include "ctl/logger.hpp"

#include "utils/escape.hpp"
#include "utils/log.hpp"
#include "utils/os/system.hpp"
#include "utils/setting_text.hpp"

namespace umf::ctl {
namespace {

using log::settings;

Result<log::Level> level_numbered(int number) {
    if (number < 0 || number > static_cast<int>(log::Level::Fatal)) {
        return fail(kInvalidArgument, "a level is 0 (debug) to 4 (fatal), not %d", number);
    }
    return static_cast<log::Level>(number);
}

Result<log::Level> parse_level(std::string_view text) {
    using enum log::Level;
    constexpr std::pair<std::string_view, log::Level> kWords[] = {
        {"debug", Debug},  {"info", Info},   {"warning", Warning},
        {"warn", Warning}, {"error", Error}, {"fatal", Fatal}};
    text = trimmed(text);
    for (const auto& [word, level] : kWords) {
        if (same_word(text, word)) {
            return level;
        }
    }
    if (text.empty() || !is_digit(text.back())) {
        return fail(kInvalidArgument, "\"%s\" is none of debug, info, warning, error and fatal",
                    escaped<80>(text).c_str());
    }
    int number = 0;
    UMF_TRY(parse(escaped<80>(text).c_str(), number));
    return level_numbered(number);
}

// The word that log::set_output knows, or NULL.
const char* stream_named(std::string_view word) {
    for (const char* stream : {"stdout", "stderr"}) {
        if (same_word(trimmed(word), stream)) {
            return stream;
        }
    }
    return nullptr;
}

bool configure_output(std::string_view value) {
    if (const char* stream = stream_named(value)) {
        return log::set_output(stream) == kOk;
    }
    if (!same_word(bare_name(take(value, value.find(','))), "file") || !take_prefix(value, ",")) {
        return false;
    }
    Text<256> path;
    return path.assign(unquoted(value)) && log::send_to_file(path.c_str()) == kOk;
}

umf_result_t configure_item(std::string_view name, std::string_view value) {
    if (same_word(name, "level") || same_word(name, "flush")) {
        return parse_level(value).store(same_word(name, "level") ? &settings.level
                                                                 : &settings.flush_level);
    }
    if (same_word(name, "timestamp") || same_word(name, "pid")) {
        return parse_switch(value).store(same_word(name, "pid") ? &settings.pid
                                                                : &settings.timestamp);
    }
    return kOk;
}

using ItemVisitor = FunctionRef<void(std::string_view name, std::string_view value)>;

void for_each_item(std::string_view items, ItemVisitor visit) {
    for (EntrySplitter splitter; !items.empty(); take(items, 1)) {
        const EntrySplitter::Parts parts = splitter.split(take_entry(items, ";\r\n"), ':');
        if (const std::string_view name = bare_name(parts.name); !name.empty()) {
            visit(name, parts.value);
        }
    }
}

umf_result_t level_leaf(const Query& query, std::atomic<log::Level>& level) {
    if (query.reads()) {
        return query.read_only(static_cast<int>(level.load()));
    }
    const auto set = [&](const char* text) { return parse_level(text).store(&level); };
    if (query.is_typed()) {
        return query.with_terminated_text(set);
    }
    auto number = query.written<int>();
    UMF_TRY(number);
    return level_numbered(*number).store(&level);
}

umf_result_t output_leaf(const Query& query) {
    if (query.reads()) {
        return query.read_text(log::output_name().view());
    }
    return query.with_terminated_text([&](const char* text) {
        const char* stream = query.is_typed() ? stream_named(text) : nullptr;
        return log::set_output(stream != nullptr ? stream : text);
    });
}

} // namespace

umf_result_t answer_for_logger(const Query& query) {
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
    return query.is("output") ? output_leaf(query) : kInvalidPath;
}

void configure_log(const char* items) {
    log::reset();
    if (items == nullptr) {
        return;
    }
    bool has_output = false;
    for_each_item(items, [&](std::string_view name, std::string_view value) {
        has_output = has_output || (same_word(name, "output") && configure_output(value));
    });
    if (!has_output) {
        os::write_text(os::Stream::Error,
                       "[ERROR UMF] configure: logging stays off, since UMF_LOG has no usable "
                       "output:stdout, output:stderr or output:file,PATH\n");
        return;
    }
    for_each_item(items, [](std::string_view name, std::string_view value) {
        if (configure_item(name, value) != kOk) {
            warn_unusable("UMF_LOG", name, last_error_text());
        }
    });
    // Unknown items are allowed, so their warning is subject to the level, which is now known.
    for_each_item(items, [](std::string_view name, std::string_view /*value*/) {
        constexpr std::string_view kKnown[] = {"output", "level", "flush", "timestamp", "pid"};
        if (std::none_of(std::begin(kKnown), std::end(kKnown),
                         [&](std::string_view known) { return same_word(name, known); })) {
            log::write(log::Level::Warning, "UMF_LOG: \"%s\" is ignored: there is no such item",
                       escaped<80>(name).c_str());
        }
    });
}

} // namespace umf::ctl
