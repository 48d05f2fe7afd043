# Object libraries, since the linker would drop tests that nothing refers to from an archive.
foreach(suite pool_suite ipc_suite)
    add_library(umf_${suite} OBJECT ${suite}.cpp)
    target_link_libraries(umf_${suite} PUBLIC umf_test_support)
    target_precompile_headers(umf_${suite} REUSE_FROM umf_test_main)
endforeach()
