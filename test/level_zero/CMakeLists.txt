if(NOT TARGET ze_test_loader)
    return()
endif()

umf_add_test(level_zero_test SOURCES level_zero_rig.cpp provider_test.cpp sharing_test.cpp
    sharing_posix_test.cpp suites_test.cpp ../gpu/gpu_adoption_test.cpp ../gpu/gpu_failure_test.cpp
    ../gpu/gpu_descriptors_posix_test.cpp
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
    COMMAND level_zero_test --gtest_filter=*FailureSweep*
    ENVIRONMENT ${UMF_LEVEL_ZERO_TEST_ENVIRONMENT} LD_LIBRARY_PATH=${stand_in})

# Sharing, on each release of Intel's driver that the test driver imitates.
set(between_processes *IpcSuite.EachSide*:*IpcSuite.AFreedBlock*)
foreach(release old 26.09 26.14 26.18 windows)
    set(environment ${UMF_LEVEL_ZERO_TEST_ENVIRONMENT} LD_LIBRARY_PATH=${stand_in}
        TEST_ZE_RELEASE=${release})
    umf_add_run(level_zero_release_${release} ISOLATED ENVIRONMENT ${environment}
        COMMAND level_zero_test --gtest_filter=LevelZeroSharing.*:${between_processes})
    # The id 1 looks like a memory type in the old layout of a handle.
    umf_add_run(level_zero_release_${release}_as_process_1 ISOLATED ENVIRONMENT ${environment}
        COMMAND unshare --pid --kill-child --mount-proc $<TARGET_FILE:level_zero_test>
            --gtest_filter=LevelZeroSharing.*MemoryOpens*)
endforeach()
