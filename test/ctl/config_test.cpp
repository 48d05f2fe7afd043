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

    static umf_result_t try_os_provider() {
        umf_os_memory_provider_params_handle_t params = nullptr;
        EXPECT_OK(umfOsMemoryProviderParamsCreate(&params));
        umf_memory_provider_handle_t provider = nullptr;
        const umf_result_t result =
            umfMemoryProviderCreate(umfOsMemoryProviderOps(), params, &provider);
        const Provider owner(provider);
        EXPECT_OK(umfOsMemoryProviderParamsDestroy(params));
        return result;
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
             "UMF.Logger.FLUSH_LEVEL=Info\nUmf . Pool . Default . a . b = 'c'",
             "\"umf.logger.flush_level\" = \"1\"\n'umf.pool.default.a.b=c'",
             "\"umf.logger.flush_level='1';umf.pool.default.a.b=\"c\"\"",
             "\"\numf.logger.flush_level=1\numf.pool.default.a.b=c\n\"",
             "umf.logger.flush_level=1\numf.pool.default.a.b=\342\200\234c\342\200\235",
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
        {"umf.logger.pid=nyet", "\"nyet\" is none of"},
        {"umf.logger.level=high", "\"high\" is none of"},
        {"umf.logger.level=1,2", "\"1,2\" is not a number"},
        {"umf.logger.level=2trailing", "is none of"},
        {"umf.logger.output=\"a", "closing quote"},
        {"umf.logger.level=4294967296", "out of range"},
        {"umf.pool.by_handle.{}.a=1", "{} has no argument"},
        {"umf.budget.a.limit=1,5GiB", "\"1,5GiB\" is not a size"},
        {"umf.budget.a.limit=1,000,000", "\"1,000,000\" is not a size"},
        {"umf.budget.a.limit=-1", "is not a size"},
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
    load("UMF_CONF", "umf.logger.flush_level=0;umf.logger.timestamp=1");
    EXPECT_EQ(get<int>("umf.logger.flush_level"), 0);
    load_file("umf.logger.flush_level=2");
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

TEST_F(Config, ANumberIsUsedWholeOrNotAtAll) {
    const std::pair<std::string, size_t> cases[] = {{"128KiB", 128 * kKiB},
                                                    {" '0.5 m' ", 512 * kKiB},
                                                    {"128,000", 64 * kKiB},
                                                    {"128.5", 64 * kKiB},
                                                    {"128KiBB", 64 * kKiB}};
    for (const auto& [value, size] : cases) {
        load("UMF_CONF", "umf.pool.default.Disjoint.Params.Slab_Min_Size=" + value);
        const Provider provider = make_os_provider();
        EXPECT_EQ(get(make_disjoint_pool(provider.get()), "params.slab_min_size"), size) << value;
    }
    EXPECT_EQ(warnings().size(), 3U);
}

TEST_F(Config, APathKeepsItsSpacesAndCommas) {
    const std::pair<std::string, std::string> cases[] = {{" my log, 2.txt", ""},
                                                         {" a;b#c=d, e ", "'"}};
    for (const auto& [end, quote] : cases) {
        const std::string path = log_.string() + end + "x";
        const std::string entry = "umf.logger.output = " + quote + path + quote + " ";
        load("UMF_CONF", entry);
        EXPECT_EQ(get_text("umf.logger.output"), path);
        load("UMF_CONF", "");
        load_file(entry + "# why");
        EXPECT_EQ(get_text("umf.logger.output"), path);
        load_file("");
        EXPECT_TRUE(std::filesystem::remove(path));
    }
}

TEST_F(Config, OnlyBuiltInNamesMatchInAnyLetterCase) {
    load("UMF_CONF",
         "umf.provider.default.OS.budget.limit=1M;umf.provider.default.os.budget.limit=x;"
         "umf.provider.default.OS.Budget.Limit=3M;"
         "umf.pool.default.Mine.params.capacity=77");
    const Provider provider = make_os_provider();
    EXPECT_EQ(get(provider, "budget.limit"), 3 * kMiB);
    EXPECT_EQ(get(make_named_pool(provider, "Mine"), "params.capacity"), 77U);
    EXPECT_NE(get(make_named_pool(provider, "mine"), "params.capacity"), 77U);
    EXPECT_EQ(try_get<int>("umf.Logger.level"), kPath);
}

TEST_F(Config, AProviderWhoseCapCannotBeReadIsNotCreated) {
    for (const std::string end : {"budget.limit=64MiBB",
                                  "budget.limit=6O",
                                  "budget.limit=1,5G",
                                  "budget.limit=",
                                  "budget.limit 64M",
                                  "budget.limit:64M",
                                  "budget.limit==64M",
                                  "budget.limit=\"64M",
                                  "budget.limt=64M",
                                  "budgte.limit=64M",
                                  "bugdet.limit=64M",
                                  "budgets.limit=64M",
                                  "budget_limit=64M",
                                  "budget=64M",
                                  "limit=64M",
                                  "budget.name=hots;umf.budget.host.limit=1M",
                                  "budget.name=host,guest;umf.budget.host.limit=1M",
                                  "budget.name=a;umf.budget.a.limit=1X",
                                  "budget.name=a;umf.budget.a.limt=1M",
                                  "budget.name=a;umf.budgets.a.limit=1M"}) {
        load("UMF_CONF", "umf.provider.default.os." + end);
        EXPECT_EQ(try_os_provider(), kArg) << end;
        expect_last_warning("the provider is not created");
        EXPECT_EQ(try_os_provider(), kArg) << end;
        EXPECT_NE(make_fixed_provider(kMiB), nullptr);
    }
}

TEST_F(Config, ACapThatReachesNoProviderGetsOneWarning) {
    size_t expected = 0;
    for (const std::string path :
         {"provider.default.0S.budget.limit", "provider.default.host.budget.limit",
          "provider.default.budget.limit", "provider.OS.budget.limit",
          "provider.default.OS.bdgt.max", "providers.default.OS.budget.limit",
          "provider.by_name.OS.budget.limit"}) {
        load("UMF_CONF", "umf." + path + "=1M;umf.provider.default.cuda.budget.limit=1M");
        EXPECT_OK(try_os_provider());
        EXPECT_OK(try_os_provider());
        EXPECT_EQ(warnings().size(), ++expected) << path;
    }
}

TEST_F(Config, TheLogsLevelHidesNoWarning) {
    load("UMF_CONF", "umf.logger.level=fatal;umf.budget.a.limit=lots");
    expect_last_warning("\"lots\" is not a size");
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
