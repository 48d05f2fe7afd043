umf_add_program(bench_first_use first_use.cpp)
umf_add_benchmark(bench_disjoint disjoint.cpp)
target_compile_definitions(bench_disjoint PRIVATE
    FIRST_USE_PROGRAM="$<TARGET_FILE:bench_first_use>")
add_dependencies(bench_disjoint bench_first_use)
