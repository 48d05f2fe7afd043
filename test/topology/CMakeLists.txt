umf_add_test(placement_plan_test INTERNAL SOURCES plan_test.cpp)

umf_add_test(topology_test LIBRARIES umf_test_support LABELS guest TIMEOUT 300 SOURCES
    huge_pages_posix_test.cpp memspace_test.cpp placement_posix_test.cpp)
