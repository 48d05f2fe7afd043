umf_add_test(api_test LIBRARIES umf_test_support SOURCES
    absent_test.cpp arguments_test.cpp budget_books_test.cpp deferred_test.cpp error_text_test.cpp
    init_test.cpp log_test.cpp pool_ops_test.cpp properties_test.cpp provider_ops_test.cpp
    tracking_test.cpp)

umf_add_test(provider_test LIBRARIES umf_test_support SOURCES
    descriptors_posix_test.cpp fixed_provider_test.cpp os_mappings_posix_test.cpp
    os_provider_test.cpp os_shared_posix_test.cpp)
