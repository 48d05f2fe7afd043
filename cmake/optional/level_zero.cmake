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
    target_compile_definitions(umf_objects PRIVATE UMF_WITH_LEVEL_ZERO)
else()
    if(UMF_BUILD_LEVEL_ZERO_PROVIDER)
        message(NOTICE "The Level Zero provider is left out: level_zero/ze_api.h was not found "
            "(Debian: libze-dev).")
    endif()
    file(GLOB left_out ${PROJECT_SOURCE_DIR}/src/provider/level_zero/*.cpp)
    set_source_files_properties(${left_out} PROPERTIES HEADER_FILE_ONLY ON)
endif()
