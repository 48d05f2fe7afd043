# What pyproject.toml builds: the extension, with the libraries and the umf program beside it.
cmake_minimum_required(VERSION 3.25)
project(umfx LANGUAGES C CXX)
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
    message(FATAL_ERROR "The Python package needs Linux.")
endif()

set(UMFX_PREBUILT "" CACHE PATH "An installation of this library, to pack instead of building it")
if(UMFX_PREBUILT)
    find_package(umf CONFIG REQUIRED PATHS ${UMFX_PREBUILT} NO_DEFAULT_PATH)
    install(PROGRAMS ${UMFX_PREBUILT}/bin/umf DESTINATION umfx/bin COMPONENT umfx OPTIONAL)
else()
    set(UMF_BUILD_TOOLS ON)
    set(UMF_BUILD_JEMALLOC_POOL OFF)
    add_subdirectory(.. umf EXCLUDE_FROM_ALL)
    get_directory_property(umf_VERSION DIRECTORY .. DEFINITION umf_VERSION)
    set_target_properties(umf_proxy PROPERTIES INSTALL_RPATH $ORIGIN BUILD_WITH_INSTALL_RPATH ON)
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy
    ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_native STABLE_ABI NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
target_compile_features(_native PRIVATE cxx_std_20)
target_compile_options(_native PRIVATE -Wall -Wextra -Wno-missing-field-initializers)
target_compile_definitions(_native PRIVATE UMFX_VERSION="${umf_VERSION}")
target_include_directories(_native SYSTEM PRIVATE ${Python_NumPy_INCLUDE_DIRS})
target_link_libraries(_native PRIVATE umf::umf)

add_custom_target(umfx_shipped)

# Installs a target into a folder of the package. It finds the library beside it before any that
# LD_LIBRARY_PATH names, such as oneAPI's.
function(umfx_ship target folder)
    file(RELATIVE_PATH to_library /${folder} /umfx/lib)
    set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN/${to_library})
    target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
    install(TARGETS ${target} DESTINATION ${folder} COMPONENT umfx)
    add_dependencies(umfx_shipped ${target})
endfunction()

umfx_ship(_native umfx)
if(TARGET umf_tool)
    umfx_ship(umf_tool umfx/bin)
endif()

# A wheel has no symbolic links. Under its own soname, the library is the process's only copy.
# `umf profile` preloads the malloc replacement.
foreach(library umf::umf umf::umf_proxy)
    install(PROGRAMS $<TARGET_FILE:${library}> DESTINATION umfx/lib COMPONENT umfx
        RENAME $<TARGET_SONAME_FILE_NAME:${library}>)
    add_dependencies(umfx_shipped ${library})
endforeach()
install(DIRECTORY ../include DESTINATION umfx COMPONENT umfx)
