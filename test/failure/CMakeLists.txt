if(UMF_SANITIZER STREQUAL "thread")
    umf_add_skip(failure_test "ThreadSanitizer allows no new thread in a threaded process's child")
    return()
endif()
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR CMAKE_CROSSCOMPILING)
    return()
endif()
umf_add_test(failure_test INTERNAL LIBRARIES umf_test_support TIMEOUT 300
    SOURCES injection.cpp sweep_posix_test.cpp
    ENVIRONMENT LD_LIBRARY_PATH=${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/umf)
# That folder, which holds jemalloc, is made with the shared library.
add_dependencies(failure_test umf)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS wrapped_calls.inc)
file(STRINGS wrapped_calls.inc calls REGEX "^UMF_WRAP")
list(TRANSFORM calls REPLACE "^UMF_WRAP\\(([a-z_]+),.*" "\\1")
list(APPEND calls mmap munmap close _ZN3umf8metadata8allocateEm _ZN3umf8metadata7releaseEPvm)
list(TRANSFORM calls PREPEND LINKER:--wrap=)
target_link_options(failure_test PRIVATE ${calls})
