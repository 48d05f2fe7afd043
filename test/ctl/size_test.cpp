#include "ctl/control.hpp"

#include <umf/ext/size.h>

namespace umf::test {
namespace {

TEST(Size, IsReadAsPeopleWriteIt) {
    const std::pair<const char*, uint64_t> cases[] = {
        {"0", 0},
        {"010", 10},
        {"+7", 7},
        {"0x1b", 27},
        {"0X10 KiB", 16384},
        {"12 bytes", 12},
        {"1B", 1},
        {"64K", 65536},
        {"64kib", 65536},
        {"64Ki", 65536},
        {"64kB", 64000},
        {"16 MB", 16000000},
        {" \"64MiB\"\r\n", 67108864},
        {"16\xC2\xA0mb", 16000000},
        {"1.5G", 1610612736},
        {".5K", 512},
        {"0.1K", 102},
        {"2.01 GB", 2010000000},
        {"3T", 3298534883328},
        {"1PB", 1000000000000000},
        {"18446744073709551615", UINT64_MAX},
        {"15.99999999999999999999999EiB", UINT64_MAX}};
    for (const auto& [text, expected] : cases) {
        size_t size = 1234;
        EXPECT_OK(umfxParseSize(text, &size)) << text;
        EXPECT_EQ(size, expected) << text;
    }
}

TEST(Size, IsNeverReadInPart) {
    for (const char* text : {"",       " ",
                             "K",      "0x",
                             "-1",     "1.5",
                             "1.000",  "1.K",
                             ".K",     "1,5G",
                             "1,000",  "1 000",
                             "1e9",    "1.2.3M",
                             "64KiBB", "64M 5",
                             "1G512M", "64X",
                             "\"64",   "0x1.8K",
                             "16EiB",  "18446744073709551616"}) {
        size_t size = 1234;
        EXPECT_EQ(umfxParseSize(text, &size), kArg) << text;
        EXPECT_EQ(size, 1234U);
    }
    size_t size = 0;
    EXPECT_EQ(umfxParseSize(nullptr, &size), kArg);
    EXPECT_EQ(umfxParseSize("1", nullptr), kArg);
}

} // namespace
} // namespace umf::test
