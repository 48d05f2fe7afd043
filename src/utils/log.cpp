#include "utils/log.hpp"

#include "utils/immortal.hpp"
#include "utils/mutex.hpp"
#include "utils/os/system.hpp"

namespace umf::log {
namespace {

constexpr size_t kLongestMessage = 8192;
constexpr const char* kLevelLabels[] = {"DEBUG", "INFO", "WARN", "ERROR", "FATAL"};

struct Output {
    Mutex mutex;
    std::atomic<bool> active{false};
    os::Stream stream = os::Stream::Error;
    os::WatchedHandle file;
    Text<255> name;
};

constinit Immortal<Output> output;

void install(bool active, os::Stream stream, os::Handle file, const char* name) {
    os::WatchedHandle other(std::move(file));
    const Lock lock(output->mutex);
    output->stream = stream;
    std::swap(output->file, other);
    output->name.assign(name);
    output->active = active;
}

// Out of line, so that a caller whose line is dropped never pays for the buffer.
UMF_NOINLINE void write_line(Site site, const char* format, va_list arguments) {
    Text<kLongestMessage + 256> line("[");
    if (settings.timestamp) {
        line.append("%s ", os::local_time_text().c_str());
    }
    if (settings.pid) {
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

constinit Settings settings;

umf_result_t send_to_file(const char* path) {
    auto file = os::open_for_append(path);
    UMF_TRY(file);
    install(true, os::Stream::Error, std::move(*file), path);
    return kOk;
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

void reset() {
    install(false, os::Stream::Error, {}, "");
    settings.level = Level::Error;
    settings.flush_level = Level::Error;
    settings.timestamp = false;
    settings.pid = false;
}

void write(Site site, const char* format, ...) {
    const bool enabled =
        site.level >= settings.level && (output->active || site.level == Level::Fatal);
    if (!enabled && !site.even_without_output) {
        return;
    }
    const os::KeepLastError kept;
    va_list arguments;
    va_start(arguments, format);
    write_line(site, format, arguments);
    va_end(arguments);
}

} // namespace umf::log
