#include <gtest/gtest.h>

// A program whose tests all skipped exits with the status that CTest and scripts/run-pair report
// as a skip. One that selected no test at all fails, so that a mistyped filter can't pass.
int main(int argc, char** argv) {
    constexpr int kSkipped = 77;
    testing::InitGoogleTest(&argc, argv);
    const bool only_listing = GTEST_FLAG_GET(list_tests);
    const int status = RUN_ALL_TESTS();
    if (status != 0 || only_listing) {
        return status;
    }
    const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
    if (tests.test_to_run_count() == 0) {
        return 1;
    }
    return tests.successful_test_count() == 0 ? kSkipped : 0;
}
