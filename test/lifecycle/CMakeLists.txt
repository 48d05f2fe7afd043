umf_add_test(lifecycle_test LIBRARIES umf_test_support TIMEOUT 300 SOURCES
    lifecycle_posix_test.cpp)

if(UMF_SANITIZER STREQUAL "thread")
    umf_add_skip(reload_a_thousand_times "ThreadSanitizer's own memory hides the library's")
elseif(NOT WIN32)
    add_executable(reload reload.c)
    target_link_libraries(reload PRIVATE umf_headers ${CMAKE_DL_LIBS})
    add_dependencies(reload umf)
    umf_add_run(reload_a_thousand_times COMMAND reload $<TARGET_FILE:umf>)
endif()
