if(NOT WIN32)
    return()
endif()

umf_add_test(windows_test LIBRARIES umf_test_support SOURCES
    failure_test.cpp lifetime_test.cpp memory_test.cpp sharing_test.cpp system_calls.cpp
    thread_test.cpp NO_RUN)
umf_add_run(windows_test COMMAND windows_test --gtest_filter=-*Cycles*:*ProcessId*:*Lifetime*)
umf_add_run(windows_lifetime COMMAND windows_test --gtest_filter=*Lifetime*)
umf_add_run(windows_cycles TIMEOUT 300 COMMAND windows_test --gtest_filter=*Cycles*)
umf_add_run(windows_process_id COMMAND windows_test --gtest_filter=*ProcessId*)
# It waits for one id to come round, which other programs would take.
set_tests_properties(windows_process_id PROPERTIES RUN_SERIAL ON)

umf_add_test(windows_internal_test INTERNAL SOURCES offer_test.cpp system_test.cpp)

# It calls the library only through GetProcAddress, so the linker imports nothing from it.
umf_add_test(windows_dll_test SOURCES dll_test.cpp)
target_compile_definitions(windows_dll_test PRIVATE
    UMF_SYMBOL_LIST="${PROJECT_BINARY_DIR}/src/umf.def")
