umf_add_test(tiers_test LIBRARIES umf_test_support
    SOURCES hooks_test.cpp tiers_test.cpp tiers_posix_test.cpp)
