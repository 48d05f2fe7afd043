if(NOT UMF_CUDA_INCLUDE_DIR OR WIN32)
    return()
endif()

add_library(umf_torch SHARED allocator.cpp torch_hooks.cpp)
target_link_libraries(umf_torch PRIVATE umf::umf ${CMAKE_DL_LIBS})
set_target_properties(umf_torch PROPERTIES CXX_VISIBILITY_PRESET hidden)
umf_install(umf_torch)
target_include_directories(umf_torch PRIVATE ${PROJECT_SOURCE_DIR}/python/umfx/torch/adapter)
