umf_add_benchmark(bench_pmr pmr.cpp)
