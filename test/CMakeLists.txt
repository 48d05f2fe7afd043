# Each folder here with a CMakeLists.txt is one group of tests; cmake/helpers.cmake has the
# functions that they call.

# Tests spend far longer compiling than running. The library keeps its own optimisation level.
if(NOT MSVC)
    add_compile_options(-O0)
endif()

set(UMF_GOOGLETEST_SOURCE /usr/src/googletest CACHE PATH "GoogleTest sources, for cross builds")
if(CMAKE_CROSSCOMPILING)
    block()
        set(INSTALL_GTEST OFF)
        set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
        set(CMAKE_COMPILE_WARNING_AS_ERROR OFF)
        add_subdirectory(${UMF_GOOGLETEST_SOURCE} googletest EXCLUDE_FROM_ALL SYSTEM)
    endblock()
else()
    find_package(GTest REQUIRED)
endif()

include_directories(${CMAKE_CURRENT_SOURCE_DIR})

add_library(umf_test_main STATIC harness/main.cpp)
target_link_libraries(umf_test_main PUBLIC GTest::gtest Threads::Threads ${CMAKE_DL_LIBS})
target_precompile_headers(umf_test_main PRIVATE <gtest/gtest.h> <algorithm> <array> <atomic>
    <chrono> <functional> <map> <mutex> <optional> <random> <set> <thread>)

umf_add_subdirectories(.)
