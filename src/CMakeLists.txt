include(${PROJECT_SOURCE_DIR}/cmake/exports.cmake)

set(patterns utils ctl core heap topology ipc provider observe pool)
list(TRANSFORM patterns APPEND /*.cpp)
file(GLOB_RECURSE inner_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${patterns})
file(GLOB_RECURSE api_sources CONFIGURE_DEPENDS api/*.cpp)
if(WIN32)
    list(FILTER inner_sources EXCLUDE REGEX "^utils/posix/|^provider/host/heap_backing")
else()
    list(FILTER inner_sources EXCLUDE REGEX "^utils/windows/")
endif()

# How code that must run without the C++ runtime is compiled.
add_library(umf_freestanding INTERFACE)
if(MSVC)
    target_compile_options(umf_freestanding INTERFACE /GR- /EHs-c- /Zc:threadSafeInit-)
else()
    target_compile_options(umf_freestanding INTERFACE
        $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions -fno-rtti -fno-threadsafe-statics>)
endif()
if(NOT WIN32)
    target_compile_options(umf_freestanding INTERFACE -fno-semantic-interposition -fno-plt
        $<$<COMPILE_LANGUAGE:CXX>:-fvisibility-inlines-hidden>)
    # Only src/api defines symbols that a program linking the static library may export again.
    set_source_files_properties(${inner_sources} PROPERTIES COMPILE_OPTIONS -fvisibility=hidden)
    # Link-time optimisation does not see the symbols that assembly defines and uses.
    set_property(SOURCE utils/thread_words.cpp APPEND PROPERTY COMPILE_OPTIONS -fno-lto)
endif()

# Settings know the built-in names before any such provider or pool is made. Each is a constant
# `k...Name`, in the folder of its kind.
foreach(kind provider pool)
    file(GLOB_RECURSE files CONFIGURE_DEPENDS ${kind}/*.[ch]pp)
    set(names "")
    foreach(file IN LISTS files)
        file(STRINGS ${file} lines REGEX "static constexpr const char\\* k[A-Za-z]+Name = \"")
        string(REGEX MATCHALL "\"[A-Za-z_0-9]+\"" found "${lines}")
        list(APPEND names ${found})
    endforeach()
    list(JOIN names , names)
    string(TOUPPER ${kind} kind)
    set_property(SOURCE ctl/defaults.cpp APPEND PROPERTY
        COMPILE_DEFINITIONS UMF_${kind}_NAMES=${names})
endforeach()

add_library(umf_objects OBJECT ${inner_sources} ${api_sources})
target_include_directories(umf_objects PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(umf_objects PUBLIC umf_headers PRIVATE umf_freestanding)
set_target_properties(umf_objects PROPERTIES POSITION_INDEPENDENT_CODE ON)
if(WIN32)
    target_compile_definitions(umf_objects PRIVATE _CRT_RAND_S)
endif()
# Reading these is half or more of the time that GCC takes for a file. Clang refuses them for files
# whose visibility differs.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_precompile_headers(umf_objects PRIVATE <algorithm> <atomic> <bit> <cstdio> <cstring>
        <memory> <optional> <span> <string_view>)
endif()

# Linking as C, without the C++ driver's libraries, makes any use of libstdc++ a link error.
set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")

add_library(umf SHARED $<TARGET_OBJECTS:umf_objects>)
add_library(umf_static STATIC $<TARGET_OBJECTS:umf_objects>)
foreach(library umf umf_static)
    add_library(umf::${library} ALIAS ${library})
    target_link_libraries(${library} PUBLIC umf_headers PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
    set_target_properties(${library} PROPERTIES LINKER_LANGUAGE C)
    umf_install(${library})
endforeach()
set_target_properties(umf PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
umf_export_symbols(umf ${CMAKE_CURRENT_SOURCE_DIR}/api/symbols.txt)

if(WIN32)
    set_target_properties(umf PROPERTIES PREFIX "")
    if(MINGW)
        # So that umf.dll needs only what Windows itself has.
        target_link_options(umf PRIVATE -static-libgcc)
    endif()
else()
    set_target_properties(umf_static PROPERTIES OUTPUT_NAME umf)
    # Thread-exit and fork handlers point into the library, so it must never be unmapped.
    target_link_options(umf PRIVATE LINKER:-z,nodelete LINKER:--as-needed)
    # The heap profiler's unwinder; see utils/posix/call_stack.cpp.
    target_link_options(umf PRIVATE -static-libgcc)
    # Clang leaves a sanitizer's runtime to the program.
    if(NOT UMF_SANITIZER)
        target_link_options(umf PRIVATE LINKER:-z,defs)
    endif()
endif()

# For tests of single components: the static library, seen as its own sources see it.
add_library(umf_internals INTERFACE)
target_link_libraries(umf_internals INTERFACE umf_static)
target_include_directories(umf_internals INTERFACE
    $<TARGET_PROPERTY:umf_objects,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(umf_internals INTERFACE
    $<TARGET_PROPERTY:umf_objects,INTERFACE_COMPILE_DEFINITIONS>)

# For an optional library that the build lacks. Its SOURCES are not compiled, and each function that
# its public HEADERS declare fails with NOT_SUPPORTED and the reason, or gives NULL for an ops table.
function(umf_leave_out feature reason)
    cmake_parse_arguments(arg "" "" "SOURCES;HEADERS" ${ARGN})
    file(GLOB sources ${arg_SOURCES})
    set_source_files_properties(${sources} PROPERTIES HEADER_FILE_ONLY ON)
    # That macro would rename some of the functions.
    set(text "#undef CUDA_API_PER_THREAD_DEFAULT_STREAM\n#include \"utils/result.hpp\"\n")
    set(failure "umf::fail(umf::kNotSupported, \"${reason}\")")
    foreach(header IN LISTS arg_HEADERS)
        file(READ ${PROJECT_SOURCE_DIR}/include/umf/${header} declarations)
        string(APPEND text "#include <umf/${header}>\n")
        string(REGEX MATCHALL "\n(umf_result_t|const [a-z_]+\\*)[ \r\n]+umf[^;]*" heads
            "${declarations}")
        foreach(head IN LISTS heads)
            if(head MATCHES "^\nconst")
                string(APPEND text "${head} { ${failure}; return nullptr; }\n")
            else()
                string(APPEND text "${head} { return ${failure}; }\n")
            endif()
        endforeach()
    endforeach()
    set(output ${CMAKE_CURRENT_BINARY_DIR}/without_${feature}.cpp)
    file(CONFIGURE OUTPUT ${output} CONTENT "${text}")
    set_source_files_properties(${output} PROPERTIES
        COMPILE_OPTIONS $<IF:$<BOOL:${MSVC}>,/wd4100,-Wno-unused-parameter>)
    target_sources(umf_objects PRIVATE ${output})
endfunction()

# Each of these finds the headers of one optional library and tells umf_objects about them.
file(GLOB optional_libraries CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/optional/*.cmake)
foreach(script IN LISTS optional_libraries)
    include(${script})
endforeach()

umf_add_subdirectories(.)
