# The tests of every GPU provider. A program links these objects and defines gpu_rig().
add_library(umf_gpu_suite OBJECT gpu_contents_test.cpp gpu_event_test.cpp gpu_fill_and_copy_test.cpp
    gpu_provider_test.cpp gpu_rig.cpp)
target_include_directories(umf_gpu_suite PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(umf_gpu_suite PUBLIC umf_test_support)
target_precompile_headers(umf_gpu_suite REUSE_FROM umf_test_main)

# It calls a class of the library, which has no type information for that check.
if(UMF_SANITIZER MATCHES undefined)
    set_property(SOURCE gpu_fill_and_copy_test.cpp PROPERTY COMPILE_OPTIONS -fno-sanitize=vptr)
endif()
