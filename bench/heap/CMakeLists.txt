# The programs of `scripts/bench heap`. They need nothing but the compiler.
if(NOT TARGET umf_proxy)
    return()
endif()

add_library(bench_heap_probe MODULE probe.c)
target_link_libraries(bench_heap_probe PRIVATE ${CMAKE_DL_LIBS})
add_custom_target(bench_heap)
add_dependencies(bench_heap bench_heap_probe umf_proxy)

# A compiler that knew malloc would remove some of the calls.
add_compile_options(-fno-builtin-malloc -fno-builtin-calloc -fno-builtin-realloc -fno-builtin-free)
foreach(api malloc pool mimalloc)
    add_executable(bench_heap_${api} patterns.cpp)
    target_compile_definitions(bench_heap_${api} PRIVATE HEAP_API_$<UPPER_CASE:${api}>)
    target_link_libraries(bench_heap_${api} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
    add_dependencies(bench_heap bench_heap_${api})
endforeach()
target_link_libraries(bench_heap_pool PRIVATE umf::umf)
