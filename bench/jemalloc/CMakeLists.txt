umf_add_benchmark(bench_jemalloc jemalloc.cpp)
target_compile_definitions(bench_jemalloc PRIVATE
    JEMALLOC_PATH="$<TARGET_FILE_DIR:umf>/umf/libjemalloclocal.so.2")
