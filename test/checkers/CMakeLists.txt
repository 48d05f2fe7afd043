# Clients' own bugs stay visible with the ordinary, uninstrumented library.
if(UMF_SANITIZER)
    umf_add_skip(checker_tests "these and valgrind need a library that is built without a sanitizer")
    return()
elseif(CMAKE_CROSSCOMPILING OR WIN32 OR NOT CMAKE_C_COMPILER_ID STREQUAL "GNU")
    return()
endif()
set(check ${CMAKE_CURRENT_SOURCE_DIR}/check.sh)

umf_add_program(asan_client client.c)
target_compile_options(asan_client PRIVATE -fsanitize=address)
target_link_options(asan_client PRIVATE -fsanitize=address)
umf_add_run(client_bugs_under_asan LABELS checker COMMAND
    ${check} use-after-poison $<TARGET_FILE:asan_client>)

find_program(UMF_VALGRIND valgrind)
if(NOT UMF_VALGRIND OR NOT UMF_VALGRIND_HEADERS)
    umf_add_run(client_bugs_under_valgrind LABELS checker COMMAND sh -c "exit 77")
    return()
endif()
umf_add_program(plain_client client.c)
umf_add_run(client_bugs_under_valgrind LABELS checker COMMAND
    ${check} "Invalid write" ${UMF_VALGRIND} -q --error-exitcode=9 $<TARGET_FILE:plain_client>)

if(UMF_BUILD_EXAMPLES)
    set(valgrind ${UMF_VALGRIND} -q --error-exitcode=9 --leak-check=full
        --errors-for-leak-kinds=definite)
    foreach(example cpp_containers deferred_free example_control_budget
            example_control_custom_provider example_control_statistics example_custom_provider)
        umf_add_run(valgrind_${example} LABELS checker COMMAND
            ${valgrind} $<TARGET_FILE:${example}>)
    endforeach()
    umf_add_pair(valgrind_example_ipc LABELS checker
        PRODUCER ${valgrind} $<TARGET_FILE:ipc_producer> 4
        CONSUMER ${valgrind} $<TARGET_FILE:ipc_consumer>)
    umf_add_pair(valgrind_example_cpp_ipc LABELS checker
        PRODUCER ${valgrind} $<TARGET_FILE:cpp_producer>
        CONSUMER ${valgrind} $<TARGET_FILE:cpp_consumer>)
endif()
