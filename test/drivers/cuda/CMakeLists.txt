if(NOT UMF_CUDA_INCLUDE_DIR OR UMF_TEST_ON_GPU)
    return()
endif()

# The stand-in has a folder of its own and is on no program's run path. A test reaches it through
# LD_LIBRARY_PATH, and the same program run by hand gets the real driver.
set(folder ${PROJECT_BINARY_DIR}/test-drivers/cuda)
add_library(cuda_test_driver SHARED allocation.cpp context.cpp graph.cpp per_thread.cpp
    stream.cpp stream_words.cpp virtual_memory.cpp work.cpp)
target_include_directories(cuda_test_driver SYSTEM PUBLIC ${UMF_CUDA_INCLUDE_DIR})
target_link_libraries(cuda_test_driver PRIVATE test_driver_core Threads::Threads)
set_target_properties(cuda_test_driver PROPERTIES CXX_VISIBILITY_PRESET hidden)

add_library(umf_cuda_driver INTERFACE)
target_include_directories(umf_cuda_driver SYSTEM INTERFACE ${UMF_CUDA_INCLUDE_DIR})
if(WIN32)
    set_target_properties(cuda_test_driver PROPERTIES PREFIX "" OUTPUT_NAME nvcuda)
    target_link_options(cuda_test_driver PRIVATE LINKER:--export-all-symbols)
    target_link_libraries(umf_cuda_driver INTERFACE cuda_test_driver)
else()
    set_target_properties(cuda_test_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
        LIBRARY_OUTPUT_DIRECTORY ${folder})
    target_link_libraries(umf_cuda_driver INTERFACE -L${folder} -lcuda)
    add_dependencies(umf_cuda_driver cuda_test_driver)
endif()
