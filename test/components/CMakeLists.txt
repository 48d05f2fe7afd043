umf_add_test(component_test INTERNAL LIBRARIES umf_test_support
    SOURCES fork_gate_posix_test.cpp range_allocator_test.cpp range_map_test.cpp)
