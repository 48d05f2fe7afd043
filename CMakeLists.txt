cmake_minimum_required(VERSION 3.25)
project(umf VERSION 1.2.0 LANGUAGES C CXX
    DESCRIPTION "Memory pools over host, shared and GPU memory, with the oneAPI UMF C API")

option(UMF_BUILD_TESTS "Build the tests (needs GoogleTest and Python)" ${PROJECT_IS_TOP_LEVEL})
option(UMF_BUILD_EXAMPLES "Build the example programs" ${PROJECT_IS_TOP_LEVEL})
option(UMF_BUILD_TOOLS "Build the command-line programs" ${PROJECT_IS_TOP_LEVEL})
option(UMF_BUILD_BENCHMARKS "Offer the targets of scripts/bench" ${PROJECT_IS_TOP_LEVEL})
option(UMF_INSTALL "Generate install rules and packages" ${PROJECT_IS_TOP_LEVEL})
option(UMF_COVERAGE "Instrument for gcov" OFF)
set(UMF_SANITIZER "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")

include(GNUInstallDirs)
include(cmake/settings.cmake)
include(cmake/helpers.cmake)

add_library(umf_headers INTERFACE)
add_library(umf::headers ALIAS umf_headers)
add_library(umf::umf_headers ALIAS umf_headers)
target_include_directories(umf_headers INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

if(UMF_INSTALL)
    include(cmake/package.cmake)
endif()
add_subdirectory(src)

if(UMF_BUILD_TESTS)
    enable_testing()
    find_package(Python3 3.9 REQUIRED COMPONENTS Interpreter)
    # What was found may be a version manager's wrapper, which is slow and tied to its user.
    execute_process(COMMAND ${Python3_EXECUTABLE} -c "import sys; print(sys.executable, end='')"
        OUTPUT_VARIABLE python COMMAND_ERROR_IS_FATAL ANY)
    set(UMF_PYTHON ${python} CACHE INTERNAL "")
endif()
if(UMF_BUILD_TOOLS)
    umf_add_subdirectories(tools)
endif()
if(UMF_BUILD_TESTS)
    add_subdirectory(test)
endif()
if(UMF_BUILD_EXAMPLES)
    umf_add_subdirectories(examples)
endif()
if(UMF_BUILD_BENCHMARKS)
    add_subdirectory(bench EXCLUDE_FROM_ALL)
endif()
