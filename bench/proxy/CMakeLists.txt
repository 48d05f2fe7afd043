if(NOT TARGET umf_proxy)
    return()
endif()
umf_add_benchmark(bench_proxy proxy.cpp)
add_library(mimalloc_override MODULE mimalloc_override.c)
add_dependencies(bench_proxy umf_proxy mimalloc_override)
target_compile_definitions(bench_proxy PRIVATE PROXY_PATH="$<TARGET_FILE:umf_proxy>"
    OVERRIDE_PATH="$<TARGET_FILE:mimalloc_override>"
    SCRIPT_PATH="${CMAKE_CURRENT_SOURCE_DIR}/workload.py")
