umf_add_test(ctl_test
    SOURCES budget_test.cpp config_test.cpp leaves_test.cpp paths_test.cpp size_test.cpp
        stats_test.cpp
    LIBRARIES umf_test_support)
umf_add_fuzzer(control_fuzzer SOURCES control_fuzzer.cpp
    ARGS -dict=${CMAKE_CURRENT_SOURCE_DIR}/control.dict)
