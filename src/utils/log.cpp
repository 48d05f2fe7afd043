#include "utils/log.hpp"

#include "utils/immortal.hpp"
#include "utils/mutex.hpp"
#include "utils/os/system.hpp"

#include <optional>

namespace umf::log {
namespace {

constexpr size_t kLongestMessage = 8192;
constexpr size_t kLongestConfiguredPath = 256;
constexpr const char* kLevelLabels[] = {"DEBUG", "INFO", "WARN", "ERROR", "FATAL"};
constexpr std::string_view kLevelWords[] = {"debug", "info", "warning", "error", "fatal"};

struct Output {
    Mutex mutex;
    std::atomic<bool> active{false};
    os::Stream stream = os::Stream::Error;
    os::WatchedHandle file;
    Text<255> name;
};

constinit Settings current_settings;
constinit Immortal<Output> output;

void install(bool active, os::Stream stream, os::Handle file, const char* name) {
    os::WatchedHandle other(std::move(file));
    const Lock lock(output->mutex);
    output->stream = stream;
    std::swap(output->file, other);
    output->name.assign(name);
    output->active = active;
}

umf_result_t send_to_file(const char* path) {
    auto file = os::open_for_append(path);
    UMF_TRY(file);
    install(true, os::Stream::Error, std::move(*file), path);
    return kOk;
}

std::optional<std::string_view> find_item(std::string_view items, std::string_view key) {
    while (!items.empty()) {
        std::string_view item(items.data(), std::min(items.find(';'), items.size()));
        items.remove_prefix(std::min(item.size() + 1, items.size()));
        item.remove_prefix(std::min(item.find_first_not_of(" \t\r\n"), item.size()));
        item.remove_suffix(item.size() - (item.find_last_not_of(" \t\r\n") + 1));
        if (take_prefix(item, key)) {
            return item;
        }
    }
    return std::nullopt;
}

bool configure_output(std::string_view value) {
    Text<kLongestConfiguredPath> text;
    if (take_prefix(value, "file,")) {
        return text.assign(value) && send_to_file(text.c_str()) == kOk;
    }
    text.assign(value);
    return (value == "stdout" || value == "stderr") && set_output(text.c_str()) == kOk;
}

void configure_level(std::optional<std::string_view> word, std::atomic<Level>& level) {
    const auto* found = std::find(std::begin(kLevelWords), std::end(kLevelWords), word);
    if (found != std::end(kLevelWords)) {
        level = static_cast<Level>(found - std::begin(kLevelWords));
    }
}

// Out of line, so that a caller whose line is dropped never pays for the buffer.
UMF_NOINLINE void write_line(Site site, const char* format, va_list arguments) {
    Text<kLongestMessage + 256> line("[");
    if (current_settings.timestamp) {
        line.append("%s ", os::local_time_text().c_str());
    }
    if (current_settings.pid) {
        line.append("PID:%-6u TID:%-6u ", os::process_id(), os::thread_id());
    }
    line.append("%-5s UMF] %.100s: ", kLevelLabels[static_cast<int>(site.level)], site.function);
    line.append_list(format, arguments);
    if (line.size() > kLongestMessage) {
        line.cut_to(kLongestMessage);
        line.append("[truncated...]");
    }
    line.append("\n");
    const Lock lock(output->mutex);
    if (!output->file.assigned()) {
        os::write_text(output->stream, line.view());
    } else if (const os::Handle& file = output->file.get()) {
        os::write_text(file, line.view());
    }
}

} // namespace

Settings& settings() {
    return current_settings;
}

umf_result_t set_output(const char* destination) {
    const std::string_view name = destination;
    if (name != "stdout" && name != "stderr") {
        return send_to_file(destination);
    }
    install(true, name == "stdout" ? os::Stream::Output : os::Stream::Error, {}, destination);
    return kOk;
}

Text<255> output_name() {
    const Lock lock(output->mutex);
    return output->active ? output->name : Text<255>("disabled");
}

void configure(const char* items) {
    install(false, os::Stream::Error, {}, "");
    current_settings.level = Level::Error;
    current_settings.flush_level = Level::Error;
    current_settings.timestamp = false;
    current_settings.pid = false;
    if (items == nullptr) {
        return;
    }
    if (!configure_output(find_item(items, "output:").value_or(""))) {
        os::write_text(os::Stream::Error,
                       "[ERROR UMF] configure: logging stays off, since UMF_LOG has no usable "
                       "output:stdout, output:stderr or output:file,PATH\n");
        return;
    }
    configure_level(find_item(items, "level:"), current_settings.level);
    configure_level(find_item(items, "flush:"), current_settings.flush_level);
    current_settings.timestamp = find_item(items, "timestamp:") == "yes";
    current_settings.pid = find_item(items, "pid:") == "yes";
}

bool enabled(Level level) {
    return level >= current_settings.level && (output->active || level == Level::Fatal);
}

void write(Site site, const char* format, ...) {
    if (!enabled(site.level) && (!site.even_without_output || output->active)) {
        return;
    }
    const os::KeepLastError kept;
    va_list arguments;
    va_start(arguments, format);
    write_line(site, format, arguments);
    va_end(arguments);
}

} // namespace umf::log
