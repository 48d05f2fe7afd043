umf_add_benchmark(bench_ipc ipc.cpp)
