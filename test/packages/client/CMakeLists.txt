# A client's own project, in C alone, which builds the IPC example against the library.
cmake_minimum_required(VERSION 3.25)
project(client C)

if(UMF_GIT_URL)
    include(FetchContent)
    FetchContent_Declare(umf GIT_REPOSITORY ${UMF_GIT_URL} GIT_TAG main)
    FetchContent_MakeAvailable(umf)
else()
    find_package(umf 1.2 REQUIRED)
endif()

add_executable(producer producer.c)
target_link_libraries(producer PRIVATE umf::umf)
add_executable(consumer consumer.c)
target_link_libraries(consumer PRIVATE umf::umf_static)
