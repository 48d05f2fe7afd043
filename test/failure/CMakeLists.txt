if(UMF_SANITIZER STREQUAL "thread")
    umf_add_skip(failure_test "ThreadSanitizer allows no new thread in a threaded process's child")
    return()
endif()
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR CMAKE_CROSSCOMPILING)
    return()
endif()

add_library(umf_failure_sweep OBJECT hwloc_injection.cpp injection.cpp sweep.cpp)
target_link_libraries(umf_failure_sweep PUBLIC umf_test_support umf_internals)
target_precompile_headers(umf_failure_sweep REUSE_FROM umf_test_main)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS wrapped_calls.inc)
file(STRINGS wrapped_calls.inc calls REGEX "^UMF_WRAP")
list(TRANSFORM calls REPLACE "^UMF_WRAP\\(([a-z_]+),.*" "\\1")
list(APPEND calls mmap munmap close dlopen dlerror dlsym
    _ZN3umf8metadata8allocateEm _ZN3umf8metadata7releaseEPvm)
list(TRANSFORM calls PREPEND LINKER:--wrap=)
target_link_options(umf_failure_sweep INTERFACE ${calls})

umf_add_test(failure_test INTERNAL LIBRARIES umf_failure_sweep TIMEOUT 300
    SOURCES dax_posix_test.cpp numa_posix_test.cpp sweep_posix_test.cpp
    ARGS --gtest_filter=-Dax* ENVIRONMENT LD_LIBRARY_PATH=${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/umf)
# That folder, which holds jemalloc, is made with the shared library.
add_dependencies(failure_test umf)
umf_add_run(dax_failure_test LABELS guest dax TIMEOUT 300 COMMAND failure_test --gtest_filter=Dax*)

if(TARGET cuda_test_driver)
    umf_add_test(cuda_failure_test INTERNAL SOURCES cuda_posix_test.cpp
        LIBRARIES umf_failure_sweep umf_cuda_driver ${UMF_CUDA_TEST_OPTIONS})
endif()
if(TARGET ze_test_loader)
    umf_add_test(level_zero_failure_test INTERNAL SOURCES level_zero_posix_test.cpp
        LIBRARIES umf_failure_sweep ze_test_loader ENVIRONMENT ${UMF_LEVEL_ZERO_TEST_ENVIRONMENT})
endif()
