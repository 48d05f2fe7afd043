umf_add_test(cpp_test SOURCES cpp_test.cpp options_test.cpp LIBRARIES umf_test_support)
