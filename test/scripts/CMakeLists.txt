# These test scripts that run on the build machine, so one plain build is enough.
if(CMAKE_CROSSCOMPILING OR UMF_SANITIZER)
    return()
endif()

file(GLOB scripts CONFIGURE_DEPENDS *_test.py)
foreach(script IN LISTS scripts)
    cmake_path(GET script STEM name)
    umf_add_run(${name} COMMAND ${Python3_EXECUTABLE} ${script})
endforeach()
