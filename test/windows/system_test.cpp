#include "utils/os/system.hpp"

#include <gtest/gtest.h>
#include <windows.h>

namespace umf::os {
namespace {

TEST(Environment, GivesUtf8WhateverTheCodePage) {
    EXPECT_EQ(environment("UMF_TEST_TEXT"), nullptr);
    ASSERT_TRUE(SetEnvironmentVariableW(L"UMF_TEST_TEXT", L"C:\\\u0416\u65E5\U0001F600"));
    EXPECT_STREQ(environment("UMF_TEST_TEXT"), "C:\\\xD0\x96\xE6\x97\xA5\xF0\x9F\x98\x80");
    ASSERT_TRUE(SetEnvironmentVariableW(L"UMF_TEST_TEXT", L""));
    EXPECT_STREQ(environment("UMF_TEST_TEXT"), "");
}

TEST(ErrorText, EndsWithTheNumberHoweverLongTheMessage) {
    for (int code = 1; code < 2000; ++code) {
        const std::string text = error_text(code).c_str();
        const std::string number = "error " + std::to_string(code);
        EXPECT_TRUE(text == number || text.ends_with("(" + number + ")")) << text;
    }
}

} // namespace
} // namespace umf::os
