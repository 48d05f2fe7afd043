umf_add_test(lifecycle_test LIBRARIES umf_test_support TIMEOUT 300 SOURCES
    lifecycle_posix_test.cpp)

if(UMF_SANITIZER STREQUAL "thread")
    umf_add_skip(reload_a_thousand_times "ThreadSanitizer's own memory hides the library's")
elseif(NOT WIN32)
    add_executable(reload reload.c)
    target_link_libraries(reload PRIVATE umf_headers Threads::Threads ${CMAKE_DL_LIBS})
    # A plug-in that holds the static library, linked with no special flags.
    add_library(static_plugin MODULE $<TARGET_OBJECTS:umf_objects>)
    set_target_properties(static_plugin PROPERTIES LINKER_LANGUAGE C)
    add_library(tls_filler MODULE tls_filler.c)
    add_dependencies(reload umf static_plugin tls_filler)
    umf_add_run(reload_a_thousand_times COMMAND reload $<TARGET_FILE:umf>)
    umf_add_run(reload_static_plugin COMMAND reload $<TARGET_FILE:static_plugin>)
    umf_add_run(reload_without_static_tls
        COMMAND reload $<TARGET_FILE:umf> $<TARGET_FILE:tls_filler>)
endif()
