if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR CMAKE_CROSSCOMPILING)
    return()
endif()

set(CURSES_NEED_WIDE ON)
find_package(Curses QUIET)
find_package(CLI11 QUIET)
find_package(nlohmann_json QUIET)
find_package(ZLIB QUIET)
find_library(UMF_LIBDW dw)
find_path(UMF_PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp)
if(NOT CURSES_FOUND OR NOT CLI11_FOUND OR NOT nlohmann_json_FOUND OR NOT ZLIB_FOUND
        OR NOT UMF_LIBDW OR NOT UMF_PROTOZERO_INCLUDE_DIR)
    message(NOTICE "The umf program is left out: it needs CLI11, nlohmann/json, ncursesw, "
        "libdw, protozero and zlib (Debian: libcli11-dev nlohmann-json3-dev libncurses-dev "
        "libdw-dev libprotozero-dev zlib1g-dev).")
    return()
endif()

umf_add_program(umf_tool child.cpp doctor.cpp gpus.cpp info.cpp main.cpp memory.cpp screen.cpp
    snapshots.cpp text.cpp top.cpp
    LIBRARIES CLI11::CLI11 nlohmann_json::nlohmann_json ${CURSES_LIBRARIES} ${CMAKE_DL_LIBS})
set_target_properties(umf_tool PROPERTIES OUTPUT_NAME umf)
# From src/ come only the layout of a snapshot and its checksum.
target_include_directories(umf_tool PRIVATE ${PROJECT_SOURCE_DIR}/src ${CURSES_INCLUDE_DIRS})
target_compile_definitions(umf_tool PRIVATE UMF_TOOL_VERSION="${PROJECT_VERSION}")
# It waits on the system all its life, and optimising its libraries' templates takes minutes.
target_compile_options(umf_tool PRIVATE -O0)

target_sources(umf_tool PRIVATE heap_profile.cpp pprof.cpp profile.cpp profile_records.cpp
    symbols.cpp)
target_include_directories(umf_tool SYSTEM PRIVATE ${UMF_PROTOZERO_INCLUDE_DIR})
target_link_libraries(umf_tool PRIVATE ${UMF_LIBDW} ZLIB::ZLIB)
add_dependencies(umf_tool umf_proxy)

if(UMF_CUDA_INCLUDE_DIR)
    target_sources(umf_tool PRIVATE cuda.cpp)
    target_include_directories(umf_tool SYSTEM PRIVATE ${UMF_CUDA_INCLUDE_DIR})
    target_compile_definitions(umf_tool PRIVATE UMF_TOOL_WITH_CUDA)
endif()
if(TARGET umf_level_zero_headers)
    target_sources(umf_tool PRIVATE level_zero.cpp)
    target_link_libraries(umf_tool PRIVATE umf_level_zero_headers)
    target_compile_definitions(umf_tool PRIVATE UMF_TOOL_WITH_LEVEL_ZERO)
endif()
umf_install(umf_tool)
