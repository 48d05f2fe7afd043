# These measure beside the driver in one process, so bench/gpu/run runs them, and they have no rows.
if(NOT TARGET umf_cuda_driver)
    return()
endif()
if(TARGET cuda_test_driver)
    # Times on the stand-in would mean nothing, but the code is still compiled and linted.
    add_library(gpu_bench_code OBJECT contenders.cpp main.cpp memory.cpp)
    target_link_libraries(gpu_bench_code PRIVATE umf_bench_harness umf_cuda_driver)
    return()
endif()
umf_add_benchmark(gpu_bench contenders.cpp main.cpp memory.cpp LIBRARIES umf_cuda_driver)

if(UMF_TEST_ON_GPU)
    execute_process(COMMAND python3 -c
        "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
        OUTPUT_VARIABLE torch OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(torch AND EXISTS ${torch}/lib/libc10_cuda.so)
    add_library(gpu_torch_peer MODULE torch_peer.cpp)
    target_include_directories(gpu_torch_peer SYSTEM PRIVATE ${torch}/include
        ${UMF_CUDA_INCLUDE_DIR})
    target_link_libraries(gpu_torch_peer PRIVATE ${torch}/lib/libc10_cuda.so ${torch}/lib/libc10.so)
    add_dependencies(gpu_bench gpu_torch_peer)
endif()
