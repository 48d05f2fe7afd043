if(NOT TARGET ze_test_loader)
    return()
endif()

umf_add_test(level_zero_test SOURCES level_zero_rig.cpp provider_test.cpp sharing_test.cpp
    suites_test.cpp ../gpu/gpu_failure_test.cpp
    LIBRARIES umf_gpu_suite umf_pool_suite umf_ipc_suite ze_test_loader
    ISOLATED ENVIRONMENT ${UMF_LEVEL_ZERO_TEST_ENVIRONMENT})
