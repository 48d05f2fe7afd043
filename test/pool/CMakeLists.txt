umf_add_test(pool_suite_test LIBRARIES umf_pool_suite umf_test_support TIMEOUT 300 SOURCES
    pairings_test.cpp)

umf_add_test(pool_test LIBRARIES umf_test_support TIMEOUT 300 SOURCES
    disjoint_test.cpp fork_posix_test.cpp footprint_test.cpp frugality_test.cpp observer_test.cpp
    odd_provider_test.cpp pinning_test.cpp proxy_test.cpp scalable_test.cpp thread_cache_test.cpp)

foreach(trace gpt2-train.txt llama-generate.txt)
    set(packed ${PROJECT_SOURCE_DIR}/bench/traces/${trace}.gz)
    add_custom_command(OUTPUT ${trace} DEPENDS ${packed}
        COMMAND Python3::Interpreter -m gzip --decompress < ${packed} > ${trace})
endforeach()
umf_add_test(trace_test LIBRARIES umf_test_support TIMEOUT 300 SOURCES
    trace.cpp trace_test.cpp gpt2-train.txt llama-generate.txt)
target_compile_definitions(trace_test PRIVATE UMF_TRACE_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
    umf_add_run(pool_test_without_membarrier TIMEOUT 300 COMMAND
        without_calls membarrier $<TARGET_FILE:pool_test> --gtest_filter=*ThreadCaches*:*Fork*)
    umf_add_run(pool_suite_without_membarrier TIMEOUT 300 COMMAND
        without_calls membarrier $<TARGET_FILE:pool_suite_test> --gtest_filter=*_Private)
endif()
