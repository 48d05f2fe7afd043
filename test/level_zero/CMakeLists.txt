if(NOT TARGET ze_test_loader)
    return()
endif()

umf_add_test(level_zero_test SOURCES level_zero_rig.cpp provider_test.cpp sharing_test.cpp
    suites_test.cpp ../gpu/gpu_adoption_test.cpp ../gpu/gpu_failure_test.cpp
    LIBRARIES umf_gpu_suite umf_pool_suite umf_ipc_suite umf_test_support ze_test_loader
    TIMEOUT 400 ISOLATED ENVIRONMENT ${UMF_LEVEL_ZERO_TEST_ENVIRONMENT})

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
    return()
endif()

umf_add_run(level_zero_without_pidfd ENVIRONMENT ${UMF_LEVEL_ZERO_TEST_ENVIRONMENT}
    COMMAND without_calls pidfd $<TARGET_FILE:level_zero_test>
        --gtest_filter=*IpcSuite.EachSide*:*IpcSuite.AnOpenBlock*:*IpcSuite.AFreedBlock*)

# Older loaders hide zeMemPutIpcHandle, so the driver also runs in the loader's place.
set(stand_in ${CMAKE_CURRENT_BINARY_DIR}/stand_in)
add_custom_command(TARGET level_zero_test POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E make_directory ${stand_in}
    COMMAND ${CMAKE_COMMAND} -E create_symlink $<TARGET_FILE:ze_test_driver>
        ${stand_in}/libze_loader.so.1)
umf_add_run(level_zero_without_loader ISOLATED
    COMMAND level_zero_test --gtest_filter=LevelZeroSharing.*:*FailureSweep*
    ENVIRONMENT ${UMF_LEVEL_ZERO_TEST_ENVIRONMENT} LD_LIBRARY_PATH=${stand_in})
