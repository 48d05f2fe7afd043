// Text that outgrows its buffer is cut visibly.
#include "utils/escape.hpp"
#include "utils/log.hpp"

#include <gtest/gtest.h>

namespace umf {
namespace {

TEST(LongText, IsEscapedAsFarAsItFits) {
    EXPECT_EQ(escaped<12>("twelve bytes").view(), "twelve bytes");
    EXPECT_EQ(escaped<12>("thirteen more").view(), "thirteen ...");
    EXPECT_EQ(escaped<12>("a\n\xff").view(), R"(a\x0a\xff)");
    EXPECT_EQ(escaped<12>("eleven more\n").view(), "eleven mo...");
}

TEST(LongText, IsOneLineOfTheLogOfAbout8KiB) {
    ASSERT_EQ(log::set_output("stdout"), kOk);
    testing::internal::CaptureStdout();
    log::write(log::Level::Error, "%s", std::string(20000, 'x').c_str());
    const std::string line = testing::internal::GetCapturedStdout();
    log::reset();
    EXPECT_TRUE(line.starts_with("[ERROR UMF] "));
    EXPECT_NE(line.find("xxx[truncated...]"), std::string::npos);
    EXPECT_EQ(line.find('\n'), line.size() - 1);
    EXPECT_NEAR(static_cast<double>(line.size()), 8192, 100);
}

} // namespace
} // namespace umf
