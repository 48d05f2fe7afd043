umf_add_test(storage_test NO_RUN LIBRARIES umf_pool_suite umf_ipc_suite umf_test_support SOURCES
    claims_posix_test.cpp claims_test.cpp confined_posix_test.cpp devdax_posix_test.cpp
    file_posix_test.cpp file_test.cpp pairings_test.cpp)

umf_add_run(file_test TIMEOUT 300 COMMAND storage_test --gtest_filter=-*Suite*:OnDax*:DevDax.*)
# A file's handle is long, so every change of it is tried with one pool only.
umf_add_run(file_suite_test TIMEOUT 400 COMMAND storage_test
    --gtest_filter=File/*-*EverySingleByteChange*/Proxy*:*EverySingleByteChange*/Disjoint*)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
    return()
endif()

umf_add_run(dax_test LABELS guest dax TIMEOUT 300
    COMMAND storage_test --gtest_filter=OnDax*:DevDax.*)
umf_add_run(dax_pool_suite_test LABELS guest dax TIMEOUT 400
    COMMAND storage_test --gtest_filter=Dax/PoolSuite.*)
# Damaged handles are refused before the provider sees them, and trying them all is slow.
umf_add_run(dax_ipc_suite_test LABELS guest dax TIMEOUT 400
    COMMAND storage_test --gtest_filter=Dax/IpcSuite.*-*EverySingleByteChange*)
