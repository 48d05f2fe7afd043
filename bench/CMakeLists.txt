# Each folder here with a CMakeLists.txt is a group of benchmarks, and its rows.toml tells
# scripts/bench what to compare. None of this is part of the default build.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR CMAKE_CROSSCOMPILING)
    return()
endif()

# Makes a call into libumf the same single indirect call as one into a peer opened with dlopen.
add_compile_options(-fno-plt)

find_package(benchmark QUIET)
find_package(ZLIB QUIET)
if(NOT benchmark_FOUND OR NOT ZLIB_FOUND)
    message(STATUS "Most benchmarks need Google Benchmark and zlib (scripts/setup bench)")
    add_subdirectory(heap)
    return()
endif()

add_library(umf_bench_harness STATIC harness/harness.cpp harness/pools.cpp harness/trace.cpp)
target_include_directories(umf_bench_harness PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(umf_bench_harness PRIVATE
    TRACE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/traces")
target_link_libraries(umf_bench_harness
    PUBLIC benchmark::benchmark umf::headers PRIVATE ZLIB::ZLIB ${CMAKE_DL_LIBS})

# umf_add_benchmark(<name> <source>... [LIBRARIES <library>...])
# To run on oneAPI UMF 1.0 as well, a program may call only functions of the node UMF_1.0.
function(umf_add_benchmark name)
    cmake_parse_arguments(arg "" "" "LIBRARIES" ${ARGN})
    umf_add_program(${name} ${arg_UNPARSED_ARGUMENTS}
        LIBRARIES umf_bench_harness ${arg_LIBRARIES} umf::umf)
endfunction()

umf_add_subdirectories(.)
