# The Level Zero provider needs only the API's headers; the loader is opened at run time.
option(UMF_BUILD_LEVEL_ZERO_PROVIDER "Build the Level Zero provider if its headers are found" ON)
find_path(UMF_LEVEL_ZERO_HEADERS level_zero/ze_api.h CMAKE_FIND_ROOT_PATH_BOTH
    DOC "The folder that holds level_zero/ze_api.h")

if(UMF_BUILD_LEVEL_ZERO_PROVIDER AND UMF_LEVEL_ZERO_HEADERS)
    # They may lie among the build machine's C headers, which a cross compiler must not see.
    set(include_folder ${PROJECT_BINARY_DIR}/level_zero_headers)
    file(COPY ${UMF_LEVEL_ZERO_HEADERS}/level_zero DESTINATION ${include_folder})
    add_library(umf_level_zero_headers INTERFACE)
    target_include_directories(umf_level_zero_headers SYSTEM INTERFACE ${include_folder})
    target_link_libraries(umf_objects PRIVATE umf_level_zero_headers)
else()
    if(UMF_BUILD_LEVEL_ZERO_PROVIDER)
        message(NOTICE "The Level Zero provider is left out: level_zero/ze_api.h was not found "
            "(Debian: libze-dev).")
    endif()
    umf_leave_out(level_zero "this build has no Level Zero provider; rebuild with its headers"
        SOURCES provider/level_zero/*.cpp api/provider_level_zero.cpp
        HEADERS providers/provider_level_zero.h ext/level_zero.h)
endif()
