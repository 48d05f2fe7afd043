if(NOT TARGET umf_tool OR UMF_SANITIZER)
    umf_add_skip(profile_test "it needs the umf program and the malloc replacement")
    return()
endif()

umf_add_program(profile_subject subject.c)
target_compile_options(profile_subject PRIVATE -O2 -g -fno-builtin -fno-optimize-sibling-calls)
add_executable(profile_containers containers.cpp)
target_compile_options(profile_containers PRIVATE -O0 -g)
add_dependencies(profile_subject profile_containers)

set(UMF_PPROF "" CACHE FILEPATH "The pprof program, to check the profiler's output with")
set(environment PPROF=${UMF_PPROF})
if(TARGET cuda_test_driver)
    add_dependencies(profile_subject cuda_test_driver)
    list(APPEND environment CUDA_STAND_IN=$<TARGET_FILE_DIR:cuda_test_driver>)
endif()
umf_add_run(profile_test ISOLATED ENVIRONMENT ${environment}
    COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/profile_test.py
        $<TARGET_FILE:umf_tool> $<TARGET_FILE:profile_subject> $<TARGET_FILE:profile_containers>
        $<TARGET_FILE:umf_proxy>)
