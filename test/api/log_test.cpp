#include "support/builtin.hpp"
#include "support/process.hpp"
#include "support/system.hpp"

#include <umf.h>

#include <filesystem>
#include <fstream>
#include <regex>

namespace umf::test {
namespace {

using Lines = std::vector<std::string>;

Lines lines_of(std::istream&& stream) {
    Lines lines;
    for (std::string line; std::getline(stream, line);) {
        lines.push_back(line);
    }
    return lines;
}

struct Printed {
    Lines output;
    Lines errors;
};

/// Restarts the library with this UMF_LOG, and makes a call that fails.
Printed print_with(const std::string& setting) {
    EXPECT_OK(umfTearDown());
    set_environment("UMF_LOG", setting.empty() ? nullptr : setting.c_str());
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
    const umf_result_t started = umfInit();
    const umf_result_t failed = umfPoolDestroy(nullptr);
    Printed printed = {lines_of(std::istringstream(testing::internal::GetCapturedStdout())),
                       lines_of(std::istringstream(testing::internal::GetCapturedStderr()))};
    EXPECT_OK(started);
    EXPECT_EQ(failed, kArg);
    return printed;
}

void expect_lines_like(const Lines& lines, const std::string& pattern) {
    EXPECT_FALSE(lines.empty());
    for (const std::string& line : lines) {
        EXPECT_TRUE(std::regex_match(line, std::regex(pattern))) << line;
    }
}

TEST(Log, IsSilentByDefault) {
    if (ran_in_new_process()) {
        return;
    }
    const Printed printed = print_with("");
    EXPECT_EQ(printed.output, Lines{});
    EXPECT_EQ(printed.errors, Lines{});
}

TEST(Log, GoesToTheChosenStreamFromTheChosenLevel) {
    if (ran_in_new_process()) {
        return;
    }
    Printed printed = print_with("output:stdout");
    expect_lines_like(printed.output, R"(\[ERROR UMF\] \S+: .+)");
    EXPECT_EQ(printed.errors, Lines{});

    printed = print_with("colour:red;level:debug;output:stderr");
    expect_lines_like(printed.errors, R"(\[(DEBUG|INFO |WARN |ERROR) UMF\] \S+: .+)");
    EXPECT_EQ(printed.output, Lines{});

    EXPECT_EQ(print_with("output:stderr;level:fatal").errors, Lines{});
}

TEST(Log, ReadsItsVariableInAnySpelling) {
    if (ran_in_new_process()) {
        return;
    }
    for (const char* setting : {" Output : STDOUT ; PID : Yes ", "\"output:stdout;pid:true\"",
                                "\xEF\xBB\xBFoutput:'stdout'\r\n'pid':1\r\n"}) {
        expect_lines_like(print_with(setting).output, R"(\[PID:.+ ERROR UMF\] .+)");
    }
    EXPECT_EQ(print_with("output:stdout;LEVEL: Fatal").output, Lines{});
    Lines lines = print_with("output:stdout;level:fatally;pid:yesterday").output;
    std::erase_if(lines, [](const std::string& line) { return line.starts_with("[ERROR UMF]"); });
    EXPECT_EQ(lines.size(), 2U);
    expect_lines_like(lines, R"(\[WARN  UMF\] .+UMF_LOG: .+ is none of .+)");
}

TEST(Log, CanShowTheTimeAndTheIds) {
    if (ran_in_new_process()) {
        return;
    }
    std::string id = std::to_string(process_id());
    id.resize(std::max<size_t>(id.size(), 6), ' ');
    expect_lines_like(print_with("output:stdout;timestamp:yes;pid:yes").output,
                      R"(\[\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d PID:)" + id +
                          R"( TID:[\d ]{6,} ERROR UMF\] .+)");
    expect_lines_like(print_with("output:stdout;timestamp:no;pid:no").output,
                      R"(\[ERROR UMF\] .+)");
}

TEST(Log, AppendsToAFile) {
    if (ran_in_new_process()) {
        return;
    }
    const auto path = std::filesystem::temp_directory_path() / (unique_name() + " 100%s, b;.log");
    std::ofstream(path) << "earlier\n";
    const Printed printed =
        print_with("flush:debug;output: File , \"" + path.string() + "\";level:error");
    const Lines lines = lines_of(std::ifstream(path));
    print_with("");
    std::filesystem::remove(path);
    EXPECT_EQ(printed.errors, Lines{});
    ASSERT_FALSE(lines.empty());
    EXPECT_EQ(lines[0], "earlier");
    expect_lines_like({lines.begin() + 1, lines.end()}, R"(\[ERROR UMF\] .+)");
}

TEST(Log, ADisjointPoolAtTraceLevel3WritesALineForEachCall) {
    if (ran_in_new_process({.environment = {{"UMF_LOG", "output:stdout;level:debug"}}})) {
        return;
    }
    const Provider provider = make_os_provider();
    for (const int trace : {2, 3}) {
        const Pool pool = make_disjoint_pool(provider.get(), {.trace = trace});
        testing::internal::CaptureStdout();
        // The later rounds could be served from the thread's cache.
        for (int round = 0; round < 3; ++round) {
            umfPoolFree(pool.get(), umfPoolMalloc(pool.get(), 100));
        }
        const Lines lines = lines_of(std::istringstream(testing::internal::GetCapturedStdout()));
        EXPECT_EQ(lines.size(), trace == 3 ? 6U : 0U) << testing::PrintToString(lines);
    }
}

TEST(Log, WithoutAUsableOutputSaysSoOnceAndStaysOff) {
    if (ran_in_new_process()) {
        return;
    }
    for (const std::string& setting :
         {std::string("level:debug;pid:yes"), std::string("output:printer"),
          std::string("output:file,"), std::string("output:file,/no/such/folder/log"),
          "output:file," + std::string(300, 'x')}) {
        const Printed printed = print_with(setting);
        EXPECT_EQ(printed.errors.size(), 1U) << setting;
        expect_lines_like(printed.errors, R"(\[ERROR UMF\] .+)");
        EXPECT_EQ(printed.output, Lines{});
    }
}

} // namespace
} // namespace umf::test
