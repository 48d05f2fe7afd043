# Functions for the tests, examples and tools.
#
# Those that register a test do nothing of the kind without UMF_BUILD_TESTS, and all take:
#   TIMEOUT <seconds>        the time limit, 120 by default
#   LABELS <label>...        such as gpu, guest (with root if it needs that user), or dax for
#                            one that needs the persistent memory to itself
#   ENVIRONMENT <K=V>...
#   ISOLATED                 on Linux, run in private user, PID, mount and network namespaces
# Exit status 77 means that the test was skipped.

# Adds every folder directly under `parent` that has a CMakeLists.txt.
function(umf_add_subdirectories parent)
    cmake_path(ABSOLUTE_PATH parent NORMALIZE)
    file(GLOB lists CONFIGURE_DEPENDS ${parent}/*/CMakeLists.txt)
    foreach(list IN LISTS lists)
        cmake_path(GET list PARENT_PATH folder)
        add_subdirectory(${folder})
    endforeach()
endfunction()

macro(umf_parse_test_arguments flags values lists)
    cmake_parse_arguments(arg "ISOLATED;${flags}" "TIMEOUT;${values}"
        "LABELS;ENVIRONMENT;${lists}" ${ARGN})
    if(arg_UNPARSED_ARGUMENTS)
        message(FATAL_ERROR "${name}: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
    endif()
    if(NOT arg_TIMEOUT)
        set(arg_TIMEOUT 120)
    endif()
endmacro()

# Registers a command, with the options that umf_parse_test_arguments left in the caller's scope.
function(umf_register_test name)
    if(NOT UMF_BUILD_TESTS)
        return()
    endif()
    set(command ${ARGN})
    if(arg_ISOLATED AND CMAKE_SYSTEM_NAME STREQUAL "Linux")
        list(PREPEND command ${PROJECT_SOURCE_DIR}/scripts/isolate)
    elseif(CMAKE_CROSSCOMPILING_EMULATOR STREQUAL "wine")
        list(PREPEND command ${PROJECT_SOURCE_DIR}/scripts/with-wine)
        # Most system calls are a round trip to the Wine server, which a busy machine delays.
        math(EXPR arg_TIMEOUT "${arg_TIMEOUT} * 3")
    endif()
    add_test(NAME ${name} COMMAND ${command})
    set_tests_properties(${name} PROPERTIES TIMEOUT ${arg_TIMEOUT} SKIP_RETURN_CODE 77
        LABELS "${arg_LABELS}" ENVIRONMENT "${arg_ENVIRONMENT}")
    if(dax IN_LIST arg_LABELS)
        set_tests_properties(${name} PROPERTIES RESOURCE_LOCK dax)
    endif()
endfunction()

# Sets `out` to a command line, with a leading target name replaced by that target's file.
function(umf_resolve_command out program)
    if(TARGET ${program})
        set(program $<TARGET_FILE:${program}>)
    endif()
    set(${out} ${program} ${ARGN} PARENT_SCOPE)
endfunction()

# umf_add_run(<name> COMMAND <target or program> <argument>...)
# A test that passes when the command exits with 0.
function(umf_add_run name)
    umf_parse_test_arguments("" "" "COMMAND" ${ARGN})
    umf_resolve_command(command ${arg_COMMAND})
    list(GET arg_COMMAND 0 program)
    if(TARGET ${program})
        list(PREPEND command ${CMAKE_CROSSCOMPILING_EMULATOR})
    endif()
    umf_register_test(${name} ${command})
endfunction()

# umf_add_skip(<name> <reason>)
# Takes the place of tests that this build can't have, so that a run shows them as skipped.
function(umf_add_skip name reason)
    umf_add_run(${name} COMMAND ${CMAKE_COMMAND} -E echo "skipped: ${reason}")
    if(UMF_BUILD_TESTS)
        set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "^skipped: ")
    endif()
endfunction()

# umf_add_pair(<name> PRODUCER <target> <argument>... CONSUMER <target> <argument>...
#              [EXPECT_KILL producer|consumer])
# A test that runs two programs through scripts/run-pair. It has the label `pair`.
function(umf_add_pair name)
    umf_parse_test_arguments("" "EXPECT_KILL" "PRODUCER;CONSUMER" ${ARGN})
    umf_resolve_command(producer ${arg_PRODUCER})
    umf_resolve_command(consumer ${arg_CONSUMER})
    set(options --timeout ${arg_TIMEOUT})
    if(arg_EXPECT_KILL)
        list(APPEND options --expect-kill ${arg_EXPECT_KILL})
    endif()
    foreach(word IN LISTS CMAKE_CROSSCOMPILING_EMULATOR)
        list(APPEND options --prefix=${word})
    endforeach()
    # The launcher's limit must strike first, since it cleans up and prints the logs.
    math(EXPR arg_TIMEOUT "${arg_TIMEOUT} + 30")
    list(APPEND arg_LABELS pair)
    umf_register_test(${name} ${UMF_PYTHON} ${PROJECT_SOURCE_DIR}/scripts/run-pair
        ${options} --producer ${producer} --consumer ${consumer})
endfunction()

# umf_add_program(<name> <source>... [LIBRARIES <library>...])
# A program linked to the shared library.
function(umf_add_program name)
    cmake_parse_arguments(arg "" "" "LIBRARIES" ${ARGN})
    add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
    target_link_libraries(${name} PRIVATE umf::umf Threads::Threads ${arg_LIBRARIES})
endfunction()

# umf_add_test(<name> SOURCES <source>... [INTERNAL] [NO_RUN] [LIBRARIES <library>...]
#              [ARGS <argument>...])
# A GoogleTest program, registered as one test unless NO_RUN is given. It links the shared
# library, or with INTERNAL the static one, with src/ on the include path. Sources named
# *_posix_test.cpp or *_windows_test.cpp are left out on the other platform, and the whole
# program when no source remains.
function(umf_add_test name)
    umf_parse_test_arguments("INTERNAL;NO_RUN" "" "SOURCES;LIBRARIES;ARGS" ${ARGN})
    if(WIN32)
        list(FILTER arg_SOURCES EXCLUDE REGEX "_posix_test\\.cpp$")
    else()
        list(FILTER arg_SOURCES EXCLUDE REGEX "_windows_test\\.cpp$")
    endif()
    if(NOT arg_SOURCES)
        return()
    endif()
    add_executable(${name} ${arg_SOURCES})
    target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} umf_test_main
        $<IF:$<BOOL:${arg_INTERNAL}>,umf_internals,umf>)
    target_precompile_headers(${name} REUSE_FROM umf_test_main)
    set(c_sources ${arg_SOURCES})
    list(FILTER c_sources INCLUDE REGEX "\\.c$")
    set_source_files_properties(${c_sources} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
    if(NOT arg_NO_RUN)
        umf_register_test(${name} ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:${name}>
            ${arg_ARGS})
    endif()
endfunction()

# umf_install(<target>)
# Ships a library or a program. It finds libumf by a relative path, so the tree can be moved.
function(umf_install target)
    if(NOT UMF_INSTALL)
        return()
    endif()
    get_target_property(type ${target} TYPE)
    if(type STREQUAL "EXECUTABLE")
        file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
        set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN/${to_libraries})
        install(TARGETS ${target})
    else()
        if(NOT target STREQUAL "umf")
            set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN)
        endif()
        install(TARGETS ${target} EXPORT umf-targets)
    endif()
    add_dependencies(umf_shipped ${target})
endfunction()

# umf_add_fuzzer(<name> SOURCES <source>... [LIBRARIES <library>...] [ARGS <libFuzzer option>...])
# A libFuzzer program on the static library, with src/ on the include path. The fuzz preset builds
# it as part of the target `fuzzers`, and runs it for UMF_FUZZ_SECONDS as an isolated test with the
# label `fuzz`. Other Linux builds only list its sources, for the linters.
function(umf_add_fuzzer name)
    umf_parse_test_arguments("" "" "SOURCES;LIBRARIES;ARGS" ${ARGN} ISOLATED)
    if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
        return()
    elseif(NOT UMF_SANITIZER MATCHES "fuzzer")
        add_library(${name} OBJECT EXCLUDE_FROM_ALL ${arg_SOURCES})
    else()
        add_executable(${name} ${arg_SOURCES})
        target_link_options(${name} PRIVATE -fsanitize=fuzzer)
        if(NOT TARGET fuzzers)
            add_custom_target(fuzzers)
        endif()
        add_dependencies(fuzzers ${name})
        set(UMF_FUZZ_SECONDS 8 CACHE STRING "How long each fuzzer runs")
        set(UMF_FUZZ_SEED 1 CACHE STRING "The fuzzers' random seed; 0 draws one")
        math(EXPR arg_TIMEOUT "${arg_TIMEOUT} + ${UMF_FUZZ_SECONDS}")
        list(APPEND arg_LABELS fuzz)
        # libFuzzer's own status for a crash is 77, which would count as a skip.
        umf_register_test(${name} $<TARGET_FILE:${name}> -error_exitcode=1
            -max_total_time=${UMF_FUZZ_SECONDS}
            -seed=${UMF_FUZZ_SEED} -timeout=30 -artifact_prefix=${PROJECT_BINARY_DIR}/${name}-
            ${arg_ARGS})
    endif()
    target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} umf_internals Threads::Threads)
endfunction()
