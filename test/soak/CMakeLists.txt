# `scripts/test soak` runs the same program for longer.
umf_add_test(soak_test LIBRARIES umf_test_support TIMEOUT 300 SOURCES
    sharing_posix_test.cpp soak_posix_test.cpp)
