# `scripts/test torch` sets the two folders. The programs here are run by `scripts/test gpu`.
if(NOT TARGET cuda_test_driver OR NOT EXISTS "${UMF_OLDEST_TORCH}/lib/libc10.so"
        OR NOT EXISTS "${UMF_NEWEST_TORCH}/include")
    return()
endif()

set(adapter ${PROJECT_SOURCE_DIR}/python/umfx/torch/adapter)
file(GLOB sources CONFIGURE_DEPENDS ${adapter}/*.cpp)
file(GLOB crt_headers ${UMF_OLDEST_TORCH}/targets/*/include)

function(umf_use_torch target folder)
    target_include_directories(${target} PRIVATE ${adapter})
    target_include_directories(${target} SYSTEM PRIVATE ${folder}/include ${UMF_CUDA_INCLUDE_DIR}
        ${crt_headers})
    # A build of PyTorch without CUDA lacks that file.
    target_compile_definitions(${target} PRIVATE C10_CUDA_NO_CMAKE_CONFIGURE_FILE)
endfunction()

foreach(age oldest newest)
    string(TOUPPER UMF_${age}_TORCH folder)
    add_library(torch_adapter_${age} OBJECT ${sources})
    target_link_libraries(torch_adapter_${age} PRIVATE umf)
    set_target_properties(torch_adapter_${age} PROPERTIES UNITY_BUILD ON)
    umf_use_torch(torch_adapter_${age} ${${folder}})
endforeach()

# The allocator class needs PyTorch's own behind it, so only what is below that class runs here.
list(FILTER sources EXCLUDE REGEX /allocator.cpp$)
set(tests adapter_test.cpp ../cuda/cuda_rig.cpp ../gpu/gpu_rig.cpp)
umf_add_test(torch_adapter_test SOURCES ${sources} ${tests}
    LIBRARIES umf_test_support umf_cuda_driver ${UMF_OLDEST_TORCH}/lib/libc10.so
        ${UMF_OLDEST_TORCH}/lib/libstdc++.so.6
    ${UMF_CUDA_TEST_OPTIONS})
set_target_properties(torch_adapter_test PROPERTIES UNITY_BUILD ON)
target_include_directories(torch_adapter_test PRIVATE ${PROJECT_SOURCE_DIR}/src)
set_source_files_properties(${tests} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
umf_use_torch(torch_adapter_test ${UMF_OLDEST_TORCH})
