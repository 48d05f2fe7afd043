if(NOT UMF_CUDA_INCLUDE_DIR)
    umf_add_run(cuda_test COMMAND ${Python3_EXECUTABLE} -c
        "print('skipped: this build has no CUDA provider'), exit(77)")
    return()
endif()

umf_add_test(cuda_test
    SOURCES adoption_test.cpp cuda_rig.cpp provider_test.cpp stream_pool_test.cpp suites_test.cpp
        fork_posix_test.cpp virtual_memory_test.cpp ../gpu/gpu_adoption_test.cpp
        ../gpu/gpu_failure_test.cpp ../gpu/gpu_descriptors_posix_test.cpp
        default_stream_test.cpp descriptors_posix_test.cpp driver_rules_test.cpp
        per_thread_caller.cpp stream_graph_test.cpp stream_memory_test.cpp stream_model_test.cpp
        stream_sleep_test.cpp stream_threads_test.cpp
    LIBRARIES umf_gpu_suite umf_pool_suite umf_ipc_suite umf_test_support umf_cuda_driver
    ARGS --gtest_filter=-*IpcSuite* ${UMF_CUDA_TEST_OPTIONS})

umf_add_test(cuda_channel_test SOURCES channel_test.cpp cuda_rig.cpp
    LIBRARIES umf_gpu_suite umf_test_support umf_cuda_driver
    ARGS --gtest_filter=CudaChannel.* ${UMF_CUDA_TEST_OPTIONS})

# Each peer process takes most of a second to start on a real GPU, so the suite runs in parts.
foreach(memory CudaDevice CudaVirtual)
    foreach(pool Disjoint Scalable Proxy)
        if(NOT "${pool}_${memory}" STREQUAL Proxy_CudaVirtual)
            umf_add_run(cuda_ipc_${pool}_${memory}
                COMMAND cuda_test --gtest_filter=*IpcSuite*/${pool}_${memory}
                TIMEOUT 300 ${UMF_CUDA_TEST_OPTIONS})
        endif()
    endforeach()
endforeach()

if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND NOT UMF_TEST_ON_GPU)
    umf_add_run(cuda_without_pidfd ${UMF_CUDA_TEST_OPTIONS}
        COMMAND without_calls pidfd $<TARGET_FILE:cuda_test>
            --gtest_filter=*IpcSuite.EachSide*_CudaVirtual:*IpcSuite.AFreedBlock*_CudaVirtual)
endif()

if(TARGET umf_torch)
    target_sources(cuda_test PRIVATE torch_plug_in_test.cpp)
    # It has the name of PyTorch's library, so it has a folder apart and is loaded by its path.
    add_library(fake_torch SHARED fake_torch.cpp)
    set_target_properties(fake_torch PROPERTIES OUTPUT_NAME torch_cuda
        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    target_link_libraries(cuda_test PRIVATE umf_torch)
    add_dependencies(cuda_test fake_torch)
    set_property(SOURCE torch_plug_in_test.cpp PROPERTY COMPILE_DEFINITIONS
        UMF_FAKE_TORCH="$<TARGET_FILE:fake_torch>")
    if(UMF_TEST_ON_GPU)
        umf_add_run(cuda_torch_test COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/torch_test.py
            $<TARGET_FILE:umf_torch> LABELS gpu)
        # It reads the free memory of the whole device.
        set_tests_properties(cuda_torch_test PROPERTIES RUN_SERIAL ON)
    endif()
endif()

# As in test/gpu.
if(UMF_SANITIZER MATCHES undefined)
    set_property(SOURCE driver_rules_test.cpp PROPERTY COMPILE_OPTIONS -fno-sanitize=vptr)
endif()
