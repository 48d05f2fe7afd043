// UMF_CONF and UMF_CONF_FILE, clean and as people save them.
#include "ctl/control.hpp"
#include "support/system.hpp"

#include <filesystem>
#include <fstream>

namespace umf::test {
namespace {

using namespace std::string_literals;

class Config : public testing::Test {
protected:
    void TearDown() override {
        for (const char* name : {"UMF_CONF", "UMF_CONF_FILE", "UMF_LOG"}) {
            set_environment(name, nullptr);
        }
        restart_library();
        std::filesystem::remove(file_);
        std::filesystem::remove(log_);
    }

    void load(const char* variable, const std::string& value) {
        set_environment("UMF_LOG", ("level:warning;output:file," + log_.string()).c_str());
        set_environment(variable, value.c_str());
        restart_library();
    }

    void load_file(const std::string& text) {
        std::ofstream(file_, std::ios::binary) << text;
        load("UMF_CONF_FILE", file_.string());
    }

    std::vector<std::string> warnings() const {
        std::vector<std::string> lines;
        std::ifstream log(log_);
        for (std::string line; std::getline(log, line);) {
            if (line.starts_with("[WARN ")) {
                lines.push_back(line);
            }
        }
        return lines;
    }

    void expect_last_warning(const std::string& part) const {
        ASSERT_FALSE(warnings().empty()) << part;
        EXPECT_NE(warnings().back().find(part), std::string::npos) << warnings().back();
    }

    const std::filesystem::path file_ = std::filesystem::temp_directory_path() / unique_name();
    const std::filesystem::path log_ = std::filesystem::temp_directory_path() / unique_name();
};

TEST_F(Config, EverySpellingOfAFileGivesTheSameResult) {
    for (const char* text : {
             "umf.logger.flush_level=1;umf.pool.default.a.b=c",
             "umf.logger.flush_level=1\numf.pool.default.a.b=c\n",
             "umf.logger.flush_level=1;\r\numf.pool.default.a.b=c;\r\n",
             "umf.logger.flush_level\xC2\xA0=1\n\xC2\xA0\numf.pool.default.a.b=c\xC2\xA0",
             "umf.logger.flush_level=1\rumf.pool.default.a.b=c\r",
             "\xEF\xBB\xBFumf.logger.flush_level=1\r\n\r\n\r\numf.pool.default.a.b=c",
             "# a=b; c\n\tumf.logger.flush_level = 0x1 # why; not\n;;\n umf.pool.default.a.b = c#",
             "umf.logger.\n  flush_level\n  =\n  1;umf.pool.default\n# note\n.a.b=\nc",
         }) {
        load_file(text);
        EXPECT_EQ(get<int>("umf.logger.flush_level"), 1) << text;
        EXPECT_EQ(get_text("umf.pool.default.a.b"), "c") << text;
    }
    EXPECT_EQ(warnings(), std::vector<std::string>{});
}

TEST_F(Config, AnUnusableEntryIsNamedAndTheNextOneStillCounts) {
    const std::pair<std::string, std::string> cases[] = {
        {"nonsense", "\"nonsense\" is ignored: an entry has the form path=value"},
        {"umf.logger.pid=", "\"umf.logger.pid=\" is ignored: an entry has the form"},
        {"=1", "\"=1\" is ignored: an entry has the form"},
        {"umf.logger.pid=1=2", "more than one ="},
        {"umf.logger.colour=1", "\"umf.logger.colour=1\" is ignored: invalid control path"},
        {"umf.logger.pid=maybe", "\"maybe\" is none of"},
        {"umf.logger.level=high", "\"high\" is not a number"},
        {"umf.logger.level=4294967296", "out of range"},
        {"umf.pool.by_handle.{}.a=1", "{} has no argument"},
        {"umf.budget.a.limit=1.5GiB", "\"1.5GiB\" is not a size"},
        {"umf.budget.a.limit=1,5GiB", "\"1,5GiB\" is not a size"},
        {"umf.budget.a.limit=1,000,000", "\"1,000,000\" is not a size"},
        {"umf.budget.a.limit=16MB", "\"16MB\" is not a size"},
        {"umf.budget.a.limit=-1", "out of range"},
        {"umf.budget.a.limit=99999999TiB", "out of range"},
        {"umf.\x1b[2J=1", "\"umf.\\x1b[2J=1\""},
    };
    for (const auto& [entry, warning] : cases) {
        for (const char* separator : {";", "\n"}) {
            load("UMF_CONF", entry + separator + "umf.logger.flush_level=1");
            expect_last_warning(warning);
            EXPECT_EQ(get<int>("umf.logger.flush_level"), 1) << entry;
        }
    }
    EXPECT_EQ(warnings().size(), 2 * std::size(cases));
}

TEST_F(Config, AFilesWarningGivesTheLine) {
    load_file("# first\r\n\r\numf.logger.pid\0=1\r\numf.logger.timestamp=Yes"s);
    expect_last_warning(":3: \"umf.logger.pid\\x00=1\" is ignored: it contains a zero byte");
    EXPECT_TRUE(get<bool>("umf.logger.timestamp"));
}

TEST_F(Config, TheFileWinsOverTheVariable) {
    load("UMF_CONF", "umf.logger.flush_level=0,ignored;umf.logger.timestamp=1");
    EXPECT_EQ(get<int>("umf.logger.flush_level"), 0);
    load_file("umf.logger.flush_level=2trailing");
    EXPECT_EQ(get<int>("umf.logger.flush_level"), 2);
    EXPECT_TRUE(get<bool>("umf.logger.timestamp"));
}

TEST_F(Config, AFileThatCannotBeUsedGetsAWarning) {
    load("UMF_CONF_FILE", file_.string());
    expect_last_warning("cannot open");
    load_file("\xFF\xFEu\0m\0f\0"s);
    expect_last_warning("save it as UTF-8");
    std::string text = "umf.logger.flush_level=1";
    text.resize(kMiB, ' ');
    load_file(text);
    EXPECT_EQ(get<int>("umf.logger.flush_level"), 1);
    load_file(text + ' ');
    expect_last_warning("larger than 1 MiB");
    EXPECT_EQ(get<int>("umf.logger.flush_level"), 3);
}

TEST_F(Config, ADefaultThatItsPoolRefusesGetsOneWarning) {
    load("UMF_CONF", "umf.pool.default.disjoint.params.capcity=1;"
                     "umf.pool.default.disjoint.params.capacity=010");
    const Provider provider = make_os_provider();
    for (int round = 0; round < 2; ++round) {
        EXPECT_EQ(get(make_disjoint_pool(provider.get()), "params.capacity"), 8U);
    }
    EXPECT_EQ(warnings().size(), 1U);
    expect_last_warning("\"disjoint.params.capcity\" is ignored: invalid control path");
}

TEST_F(Config, AnIntegerWhoseEndIsIgnoredGetsAWarning) {
    for (const std::string value : {"64KiB", "64,000", "64.5", "64 "}) {
        load("UMF_CONF", "umf.pool.default.disjoint.params.capacity=" + value);
        const Provider provider = make_os_provider();
        EXPECT_EQ(get(make_disjoint_pool(provider.get()), "params.capacity"), 64U);
        if (value != "64 ") {
            expect_last_warning("\"" + value + "\" is read as 64;");
        }
    }
    EXPECT_EQ(warnings().size(), 3U);
}

TEST_F(Config, TextEndsAtAComma) {
    load("UMF_CONF", "umf.budget.host.limit=1M;umf.provider.default.OS.budget.name=host,guest");
    EXPECT_EQ(get(make_os_provider(), "budget.limit"), kMiB);
}

TEST_F(Config, SetsBudgets) {
    load_file("umf.provider.default.OS.budget.name = host\numf.budget.host.limit = 3 MiB\n"
              "umf.provider.default.FIXED.budget.limit = 64K\n");
    const Provider first = make_os_provider();
    const Provider second = make_os_provider();
    const Pool pool = make_pool(umfProxyPoolOps(), first.get());
    EXPECT_NE(umfPoolMalloc(pool.get(), 2 * kMiB), nullptr);
    void* block = nullptr;
    EXPECT_EQ(umfMemoryProviderAlloc(second.get(), 2 * kMiB, 0, &block), kOom);
    EXPECT_EQ(get("umf.budget.host.used"), 2 * kMiB);
    EXPECT_EQ(get(make_fixed_provider(kMiB), "budget.limit"), 64 * kKiB);
}

TEST(ConfigWithoutALog, WarnsOnStandardError) {
    const auto child =
        Process::start({program_path(), "--gtest_list_tests", "--gtest_filter=none"},
                       {.environment = {{"UMF_CONF", "oops"}}, .capture_errors = true});
    ASSERT_NE(child, nullptr);
    EXPECT_EQ(child->channel().read_line(), "[WARN  UMF] configuration: UMF_CONF: \"oops\" is "
                                            "ignored: an entry has the form path=value");
}

} // namespace
} // namespace umf::test
