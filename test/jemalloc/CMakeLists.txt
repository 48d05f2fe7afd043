umf_add_test(jemalloc_test SOURCES jemalloc_test.cpp jemalloc_posix_test.cpp
    LIBRARIES umf_pool_suite umf_ipc_suite umf_test_support TIMEOUT 300)

if(NOT WIN32)
    add_executable(jemalloc_late_load late_load.c)
    target_link_libraries(jemalloc_late_load PRIVATE umf::headers ${CMAKE_DL_LIBS})
    add_dependencies(jemalloc_late_load umf)
    umf_add_run(jemalloc_late_load COMMAND jemalloc_late_load $<TARGET_FILE:umf>)
endif()
