# The malloc replacement relies on how ELF finds symbols, and on glibc.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
    return()
endif()

add_library(umf_proxy SHARED heap.cpp malloc.cpp next.cpp settings.cpp statistics.cpp
    tiers.cpp)
add_library(umf::umf_proxy ALIAS umf_proxy)
target_include_directories(umf_proxy PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(umf_proxy PUBLIC umf PRIVATE umf_freestanding ${CMAKE_DL_LIBS})
# A compiler that knew these functions would rewrite them in terms of each other.
target_compile_options(umf_proxy PRIVATE -fno-builtin -fvisibility=hidden)
# Binding a symbol lazily may itself allocate.
target_link_options(umf_proxy PRIVATE LINKER:-z,nodelete LINKER:-z,now)
if(NOT UMF_SANITIZER)
    target_link_options(umf_proxy PRIVATE LINKER:-z,defs)
endif()
set_target_properties(umf_proxy PROPERTIES LINKER_LANGUAGE C
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
umf_install(umf_proxy)
