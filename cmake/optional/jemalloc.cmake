# The jemalloc pool needs a jemalloc that can be loaded late and leaves malloc alone: one built with
# the prefix and the suffix `local`. A copy goes into the folder `umf` beside libumf.
option(UMF_BUILD_JEMALLOC_POOL "Build the jemalloc pool if a suitable jemalloc is found" ON)
option(UMF_BUNDLE_JEMALLOC "Install a copy of that jemalloc with the library" ON)

if(WIN32)
    set(name jemalloclocal.dll)
    set(environment jemalloc-windows)
    set(destination ${CMAKE_INSTALL_BINDIR})
else()
    set(name libjemalloclocal.so.2)
    set(environment jemalloc)
    set(destination ${CMAKE_INSTALL_LIBDIR})
endif()
set(prefixes ${UMF_JEMALLOC_ROOT})
if(WIN32 OR NOT CMAKE_CROSSCOMPILING)
    foreach(cache $ENV{UMF_CACHE_DIR} $ENV{XDG_CACHE_HOME}/umf $ENV{HOME}/.cache/umf)
        list(APPEND prefixes ${cache}/${environment})
    endforeach()
endif()
find_path(UMF_JEMALLOC_INCLUDE_DIR jemalloc/jemalloclocal.h HINTS ${prefixes}
    PATH_SUFFIXES include NO_CMAKE_FIND_ROOT_PATH)
find_file(UMF_JEMALLOC_LIBRARY ${name} HINTS ${prefixes} PATH_SUFFIXES lib bin
    NO_CMAKE_FIND_ROOT_PATH)

if(NOT UMF_BUILD_JEMALLOC_POOL OR NOT UMF_JEMALLOC_INCLUDE_DIR OR NOT UMF_JEMALLOC_LIBRARY)
    if(UMF_BUILD_JEMALLOC_POOL)
        message(NOTICE "The jemalloc pool is left out: ${name} and its header were not found. "
            "Run scripts/setup, or set UMF_JEMALLOC_ROOT.")
    endif()
    set(remedy "run scripts/setup and build again, or use the scalable pool")
    umf_leave_out(jemalloc "this build has no jemalloc pool; ${remedy}"
        SOURCES pool/jemalloc/*.cpp HEADERS pools/pool_jemalloc.h)
    return()
endif()

target_include_directories(umf_objects SYSTEM PRIVATE ${UMF_JEMALLOC_INCLUDE_DIR})
target_compile_definitions(umf_objects PRIVATE UMF_WITH_JEMALLOC="${name}")
add_custom_command(TARGET umf POST_BUILD VERBATIM
    COMMAND ${CMAKE_COMMAND} -E make_directory $<TARGET_FILE_DIR:umf>/umf
    COMMAND ${CMAKE_COMMAND} -E copy_if_different ${UMF_JEMALLOC_LIBRARY} $<TARGET_FILE_DIR:umf>/umf)
if(UMF_INSTALL AND UMF_BUNDLE_JEMALLOC)
    install(FILES $<TARGET_FILE_DIR:umf>/umf/${name} DESTINATION ${destination}/umf)
    install(FILES ${CMAKE_CURRENT_LIST_DIR}/LICENSE.jemalloc TYPE DOC)
endif()
