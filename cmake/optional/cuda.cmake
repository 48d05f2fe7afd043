# The CUDA provider needs only the driver's header. Sets UMF_CUDA_INCLUDE_DIR if there is one, and
# for programs that call the driver themselves makes the target umf_cuda_driver, if it can.

option(UMF_BUILD_CUDA_PROVIDER "Build the CUDA provider if cuda.h is found" ON)
option(UMF_TEST_ON_GPU "Run the CUDA tests on the real driver instead of the stand-in" OFF)

function(leave_out_cuda)
    unset(UMF_CUDA_INCLUDE_DIR CACHE)
    umf_leave_out(cuda "this build has no CUDA provider; build it where cuda.h is installed"
        SOURCES provider/cuda/*.cpp pool/cuda_*.cpp api/cuda*.cpp
        HEADERS providers/provider_cuda.h ext/cuda.h ext/cuda_channel.h ext/cuda_stream_pool.h)
endfunction()

if(NOT UMF_BUILD_CUDA_PROVIDER)
    leave_out_cuda()
    return()
endif()

set(toolkits ${CUDAToolkit_ROOT} $ENV{CUDA_PATH} $ENV{CUDA_HOME} /usr/local/cuda /opt/cuda)
foreach(cache $ENV{UMF_CACHE_DIR} $ENV{XDG_CACHE_HOME}/umf $ENV{HOME}/.cache/umf)
    list(APPEND toolkits ${cache}/cuda/targets/x86_64-linux)
endforeach()
find_path(UMF_CUDA_INCLUDE_DIR cuda.h HINTS ${toolkits} PATH_SUFFIXES include
    NO_CMAKE_FIND_ROOT_PATH)
set(version 0)
if(UMF_CUDA_INCLUDE_DIR)
    file(STRINGS ${UMF_CUDA_INCLUDE_DIR}/cuda.h version REGEX "^#define CUDA_VERSION ")
    string(REGEX MATCH "[0-9]+" version "${version}")
endif()
if(version LESS 12000)
    message(NOTICE "The CUDA provider is left out: no cuda.h of CUDA 12 or later was found. "
        "Run scripts/setup, or set UMF_CUDA_INCLUDE_DIR or UMF_BUILD_CUDA_PROVIDER=OFF.")
    leave_out_cuda()
    return()
endif()

target_include_directories(umf_objects SYSTEM PUBLIC ${UMF_CUDA_INCLUDE_DIR})

# With the stand-in, test/drivers/cuda makes the target.
if(UMF_TEST_ON_GPU OR NOT UMF_BUILD_TESTS)
    find_library(UMF_CUDA_DRIVER NAMES cuda libcuda.so.1 HINTS ${UMF_CUDA_INCLUDE_DIR}/..
        PATH_SUFFIXES lib64/stubs lib/stubs lib/x64)
    if(UMF_CUDA_DRIVER)
        add_library(umf_cuda_driver INTERFACE)
        target_include_directories(umf_cuda_driver SYSTEM INTERFACE ${UMF_CUDA_INCLUDE_DIR})
        target_link_libraries(umf_cuda_driver INTERFACE ${UMF_CUDA_DRIVER})
    elseif(UMF_TEST_ON_GPU)
        message(FATAL_ERROR "UMF_TEST_ON_GPU needs NVIDIA's driver, libcuda.so.1")
    endif()
endif()

# The options for a test that uses CUDA.
if(UMF_TEST_ON_GPU)
    set(options LABELS gpu)
else()
    set(options ENVIRONMENT TEST_DRIVER_STRICT_EXIT=1
        LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/test-drivers/cuda)
endif()
set(UMF_CUDA_TEST_OPTIONS "${options}" CACHE INTERNAL "")
