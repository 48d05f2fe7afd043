umf_add_benchmark(bench_tier tier.cpp)

find_package(SQLite3 QUIET)
if(SQLite3_FOUND)
    umf_add_benchmark(bench_sqlite sqlite.cpp LIBRARIES ${SQLite3_LIBRARIES})
    target_include_directories(bench_sqlite PRIVATE ${PROJECT_SOURCE_DIR}/examples)
endif()
