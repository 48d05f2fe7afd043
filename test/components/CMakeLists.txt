umf_add_test(component_test INTERNAL LIBRARIES umf_test_support SOURCES
    address_tree_test.cpp device_claims_posix_test.cpp export_table_test.cpp
    fork_gate_posix_test.cpp handle_format_test.cpp long_text_test.cpp range_allocator_test.cpp
    range_map_test.cpp watched_handle_posix_test.cpp)
