# Language levels, warnings and instrumentation for every target of this project.

if(PROJECT_IS_TOP_LEVEL)
    if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
        set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
    endif()
    # Windows finds a DLL beside the program, so all programs share one folder.
    set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
    set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
    set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

find_package(Threads REQUIRED)

if(MSVC)
    add_compile_options(/W4)
else()
    add_compile_options(-Wall -Wextra -Wformat=2 -Wno-format-nonliteral
        -Wno-missing-field-initializers)
endif()

if(CMAKE_CXX_COMPILER_ID MATCHES "Clang")
    add_compile_options(-Wthread-safety)
endif()

if(UMF_SANITIZER)
    add_compile_options(-fsanitize=${UMF_SANITIZER} -fno-sanitize-recover=all
        -fno-omit-frame-pointer -g1)
    add_link_options(-fsanitize=${UMF_SANITIZER})
endif()

if(UMF_COVERAGE)
    # Only src is counted, and unoptimised, so that each line keeps a count of its own. Counting
    # in the tests and in system headers would only slow the run.
    set(counted $<IN_LIST:$<TARGET_PROPERTY:NAME>,umf_objects$<SEMICOLON>umf_proxy>)
    foreach(option -O0 --coverage -fprofile-update=atomic -fprofile-exclude-files=^/usr/)
        add_compile_options($<${counted}:${option}>)
    endforeach()
    # Forked children of the tests refer to this function weakly, which alone would not link it.
    add_link_options(--coverage LINKER:--undefined=__gcov_dump)
endif()
