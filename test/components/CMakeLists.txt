umf_add_test(component_test INTERNAL SOURCES
    device_claims_posix_test.cpp long_text_test.cpp range_allocator_test.cpp range_map_test.cpp)
