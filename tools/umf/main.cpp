#include "commands.hpp"
#include "profile.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <clocale>
#include <iostream>

namespace {

using namespace umf::tool;

CLI::App* add_profile(CLI::App& app, ProfileOptions& options) {
    CLI::App* profile = app.add_subcommand("profile", "Show which code allocated what is live");
    CLI::Option* source =
        profile->add_option("SOURCE", options.source,
                            "A process id, a saved snapshot, or a UMF_PROFILE_DIR or its file");
    CLI::Option* since =
        profile->add_option("--since", options.since, "Show what grew since this SOURCE");
    profile->add_option("--over", options.over_seconds, "Show what grows in so many seconds")
        ->check(CLI::Range(0.001, 1e7).description(""))
        ->needs(source)
        ->excludes(since);
    profile->add_option("--top", options.stacks, "How many stacks to print; 10 by default");
    profile->add_option("--depth", options.frames, "How many frames of each; 12 by default");
    profile->add_option("--save", options.save, "Write the snapshot to this file, for --since");
    profile->add_option("--pprof", options.pprof, "Write a file for pprof");
    profile->add_option("--folded", options.folded, "Write folded stacks, for a flame graph");
    profile
        ->add_option("--interval", options.interval,
                     "Mean bytes between samples; 128KiB by default")
        ->excludes(source);
    profile->add_flag("--keep-malloc", options.keep_malloc, "Profile only the program's own pools")
        ->excludes(source);
    profile->footer(
        "In place of SOURCE, `-- PROGRAM [ARGUMENT...]` runs a program under the profiler\n"
        "and reports at its end. A process must have been started with UMF_PROFILE=1.\n"
        "Exit status: the program's, or 0; 1 if there is no profile; 2 for bad usage.");
    profile->callback([&options] {
        if (options.source.empty() == options.command.empty()) {
            throw CLI::ValidationError("give either SOURCE, or -- and a program");
        }
    });
    return profile;
}

int run(int argc, char** argv) {
    CLI::App app("Shows this machine's memory, tries ways to share it, and watches who holds it.",
                 "umf");
    app.set_version_flag("--version", "umf " UMF_TOOL_VERSION);
    app.require_subcommand(1);
    app.failure_message(CLI::FailureMessage::help);

    CLI::App* info = app.add_subcommand(
        "info", "List NUMA nodes, GPUs, DAX devices, huge pages and optional libraries");
    info->footer("Exit status: 0, even where something is absent; 2 for bad usage.");

    CLI::App* doctor = app.add_subcommand("doctor", "Try each IPC route between two processes");
    doctor->footer(
        "Exit status: 0 if every route that was tried works; 1 if one fails; 2 for bad\n"
        "usage; 3 if both routes for descriptors fail, so that no handle can be opened.");

    CLI::App* top = app.add_subcommand("top", "Watch the pools of running processes");
    TopOptions options;
    int process = 0;
    top->add_option("PID", process, "Show this process alone")
        ->check(CLI::Range(1, 1 << 30).description(""));
    top->add_flag("--once", options.once, "Print one frame, as when the output is no terminal");
    top->add_option("--interval", options.interval_seconds, "Seconds between frames; 1 by default")
        ->check(CLI::Range(0.1, 3600.0).description(""));
    top->footer("Shows your processes that were started with UMF_MONITOR=1 and have made a pool.\n"
                "Keys: arrows and page keys scroll, q quits.\n"
                "Exit status: 0; 1 if there is no process to show; 2 for bad usage.");

    ProfileOptions profile_options;
    CLI::App* profile = add_profile(app, profile_options);
    if (char** dashes = std::find(argv, argv + argc, std::string_view("--"));
        dashes != argv + argc && argv[1] == std::string_view("profile")) {
        profile_options.command.assign(dashes + 1, argv + argc);
        argc = static_cast<int>(dashes - argv);
    }

    bool json = false;
    for (CLI::App* command : {info, doctor, profile, top}) {
        command->add_flag("--json", json, "Print one JSON document");
    }
    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? kSuccess : kBadUsage;
    }
    if (process != 0) {
        options.process = process;
    }
    if (profile->parsed()) {
        return run_profile(profile_options, json);
    }
    if (top->parsed()) {
        return run_top(options, json);
    }
    return info->parsed() ? run_info(json) : run_doctor(json);
}

} // namespace

int main(int argc, char** argv) {
    std::setlocale(LC_CTYPE, ""); // NOLINT(concurrency-mt-unsafe): there is one thread.
    try {
        const int status = run(argc, argv);
        if (!std::cout.flush()) {
            throw std::runtime_error("cannot write to standard output");
        }
        return status;
    } catch (const std::exception& error) {
        std::cerr << "umf: " << error.what() << '\n';
        return kFailure;
    }
}
