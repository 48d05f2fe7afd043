# Sanitizers intercept the same calls.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR UMF_SANITIZER OR CMAKE_CROSSCOMPILING)
    return()
endif()
umf_add_test(failure_test INTERNAL LIBRARIES umf_test_support TIMEOUT 300
    SOURCES hwloc_injection.cpp injection.cpp numa_posix_test.cpp sweep.cpp sweep_posix_test.cpp
    ARGS --gtest_filter=-Dax* ENVIRONMENT LD_LIBRARY_PATH=${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/umf)
# That folder, which holds jemalloc, is made with the shared library.
add_dependencies(failure_test umf)
umf_add_run(dax_failure_test LABELS guest dax TIMEOUT 400 COMMAND failure_test --gtest_filter=Dax*)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS wrapped_calls.inc)
file(STRINGS wrapped_calls.inc calls REGEX "^UMF_WRAP")
list(TRANSFORM calls REPLACE "^UMF_WRAP\\(([a-z_]+),.*" "\\1")
list(APPEND calls mmap munmap close dlopen dlerror dlsym
    _ZN3umf8metadata8allocateEm _ZN3umf8metadata7releaseEPvm)
list(TRANSFORM calls PREPEND LINKER:--wrap=)
target_link_options(failure_test PRIVATE ${calls})
