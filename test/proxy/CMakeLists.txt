umf_add_test(heap_provider_test SOURCES heap_provider_posix_test.cpp LIBRARIES umf_test_support)

if(NOT TARGET umf_proxy)
    return()
elseif(UMF_SANITIZER)
    umf_add_skip(proxy_tests "a sanitizer has a malloc of its own, which must come first")
    return()
endif()

add_library(proxy_early_library SHARED early_library.c)
umf_add_test(proxy_test NO_RUN SOURCES proxy_test.cpp
    LIBRARIES umf_test_support umf::umf_proxy proxy_early_library)
set_source_files_properties(proxy_test.cpp PROPERTIES
    COMPILE_OPTIONS -fno-builtin SKIP_PRECOMPILE_HEADERS ON)
umf_add_run(proxy_private COMMAND proxy_test)
umf_add_run(proxy_threshold COMMAND proxy_test ENVIRONMENT UMF_PROXY=size.threshold=64)
foreach(mode fd shm)
    umf_add_run(proxy_shared_${mode} COMMAND proxy_test
        ENVIRONMENT UMF_PROXY=page.disposition=shared-${mode})
endforeach()

umf_add_test(proxy_tiers_test NO_RUN SOURCES tiers_posix_test.cpp
    LIBRARIES umf_test_support umf::umf_proxy)
umf_add_run(proxy_tiers_file COMMAND proxy_tiers_test
    ENVIRONMENT "UMF_PROXY=tier=memory:2MiB, Tier = '${CMAKE_CURRENT_BINARY_DIR}'")
umf_add_run(proxy_tiers_shared COMMAND proxy_tiers_test ENVIRONMENT
    "UMF_PROXY=tier=memory:2MiB tier=${CMAKE_CURRENT_BINARY_DIR}:1G page.disposition=shared-fd")
umf_add_run(proxy_tiers_node LABELS guest COMMAND sh -c
    "[ -d /sys/devices/system/node/node3 ] || exit 77
     UMF_PROXY=tier=memory:2MiB,tier=node3 exec $<TARGET_FILE:proxy_tiers_test>")

umf_add_program(proxy_new_delete new_delete.cpp LIBRARIES umf::umf_proxy)
umf_add_run(proxy_new_delete COMMAND proxy_new_delete)

if(NOT CMAKE_CROSSCOMPILING)
    # Plain C programs, which meet the library only when it is preloaded.
    foreach(program confined own_malloc)
        add_executable(proxy_${program} ${program}.c)
        target_compile_options(proxy_${program} PRIVATE -fno-builtin)
    endforeach()
    foreach(program wrapping forwarding)
        add_executable(proxy_${program}_malloc own_malloc.c)
        string(TOUPPER ${program} kind)
        target_compile_definitions(proxy_${program}_malloc PRIVATE ${kind})
        target_compile_options(proxy_${program}_malloc PRIVATE -fno-builtin)
    endforeach()
    umf_add_run(proxy_confinement ISOLATED COMMAND ${Python3_EXECUTABLE}
        ${CMAKE_CURRENT_SOURCE_DIR}/confinement_test.py $<TARGET_FILE:umf_proxy>
        $<TARGET_FILE_DIR:proxy_confined>)
    umf_add_run(proxy_programs ISOLATED TIMEOUT 600 COMMAND ${Python3_EXECUTABLE}
        ${CMAKE_CURRENT_SOURCE_DIR}/programs_test.py $<TARGET_FILE:umf_proxy>)
endif()
