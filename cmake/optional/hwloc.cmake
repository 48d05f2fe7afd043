# NUMA placement and memspaces need only hwloc's headers; the library is opened at run time.
if(WIN32)
    # hwloc can place nothing there, and the system itself lists its nodes.
    set_source_files_properties(topology/hwloc.cpp topology/without_hwloc.cpp
        PROPERTIES HEADER_FILE_ONLY ON)
    return()
endif()
set_source_files_properties(topology/system_nodes.cpp PROPERTIES HEADER_FILE_ONLY ON)

option(UMF_USE_HWLOC "Support NUMA placement and memspaces if hwloc's headers are found" ON)
find_path(UMF_HWLOC_HEADERS hwloc/memattrs.h CMAKE_FIND_ROOT_PATH_BOTH
    DOC "The folder that holds hwloc.h, of version 2.3 or later")
# Debian keeps this one apart. It is the same for every 64-bit Linux.
find_path(UMF_HWLOC_CONFIG_HEADERS hwloc/autogen/config.h CMAKE_FIND_ROOT_PATH_BOTH
    HINTS ${UMF_HWLOC_HEADERS} ${UMF_HWLOC_HEADERS}/${CMAKE_HOST_SYSTEM_PROCESSOR}-linux-gnu
    DOC "The folder that holds hwloc/autogen/config.h")

if(UMF_USE_HWLOC AND UMF_HWLOC_HEADERS AND UMF_HWLOC_CONFIG_HEADERS)
    # They may lie among the build machine's C headers, which a cross compiler must not see.
    set(include_folder ${PROJECT_BINARY_DIR}/hwloc_headers)
    file(COPY ${UMF_HWLOC_HEADERS}/hwloc.h ${UMF_HWLOC_HEADERS}/hwloc
        ${UMF_HWLOC_CONFIG_HEADERS}/hwloc DESTINATION ${include_folder})
    set_property(SOURCE topology/hwloc.cpp APPEND PROPERTY COMPILE_OPTIONS
        $<IF:$<BOOL:${MSVC}>,/external:I,-isystem>${include_folder})
    set_source_files_properties(topology/without_hwloc.cpp PROPERTIES HEADER_FILE_ONLY ON)
else()
    if(UMF_USE_HWLOC)
        message(NOTICE "NUMA placement and memspaces are left out: hwloc.h was not found "
            "(Debian: libhwloc-dev).")
    endif()
    set_source_files_properties(topology/hwloc.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()
