set(UMF_SYCL_RUNTIME "" CACHE PATH "A prefix with Intel's SYCL runtime and a Level Zero loader")
if(NOT UMF_SYCL_RUNTIME)
    return()
endif()

# It links no libumf. The runtime's adapters carry an RPATH to their own, so ours is preloaded.
add_executable(sycl_usm_client usm_client.cpp)
target_include_directories(sycl_usm_client SYSTEM PRIVATE ${UMF_SYCL_RUNTIME}/include)
target_compile_definitions(sycl_usm_client PRIVATE SYCL_DISABLE_FSYCL_SYCLHPP_WARNING)
target_compile_options(sycl_usm_client PRIVATE -O1)
target_link_libraries(sycl_usm_client PRIVATE ${UMF_SYCL_RUNTIME}/lib/libsycl.so Threads::Threads
    ${CMAKE_DL_LIBS})
add_dependencies(sycl_usm_client umf ze_test_driver)

foreach(adapter 1 2)
    math(EXPR use_v2 "${adapter} - 1")
    umf_add_run(sycl_adapter_v${adapter} COMMAND sycl_usm_client ${adapter} LABELS sycl
        ENVIRONMENT ${UMF_LEVEL_ZERO_TEST_ENVIRONMENT} ONEAPI_DEVICE_SELECTOR=level_zero:gpu
            SYCL_UR_USE_LEVEL_ZERO_V2=${use_v2} LD_PRELOAD=$<TARGET_FILE:umf>
            LD_LIBRARY_PATH=${UMF_SYCL_RUNTIME}/lib)
endforeach()

umf_add_run(sycl_loader_under_level_zero_test COMMAND level_zero_test LABELS sycl TIMEOUT 400
    ISOLATED ENVIRONMENT ${UMF_LEVEL_ZERO_TEST_ENVIRONMENT} LD_PRELOAD=$<TARGET_FILE:umf>
        LD_LIBRARY_PATH=${UMF_SYCL_RUNTIME}/lib)
