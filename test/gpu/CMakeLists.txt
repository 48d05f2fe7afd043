# The tests of every GPU provider. A program links these objects and defines gpu_rig().
add_library(umf_gpu_suite OBJECT gpu_event_test.cpp gpu_provider_test.cpp gpu_rig.cpp)
target_link_libraries(umf_gpu_suite PUBLIC umf_test_support)
target_precompile_headers(umf_gpu_suite REUSE_FROM umf_test_main)
