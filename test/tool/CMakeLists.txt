if(NOT TARGET umf_tool)
    umf_add_run(tool_test COMMAND ${Python3_EXECUTABLE} -c
        "print('skipped: this build has no umf program'), exit(77)")
    return()
endif()

umf_add_program(tool_subject subject.cpp)

set(environment "")
set(stand_ins "")
if(TARGET cuda_test_driver)
    list(APPEND environment LD_LIBRARY_PATH=$<TARGET_FILE_DIR:cuda_test_driver>)
    string(APPEND stand_ins CUDA,)
endif()
if(TARGET ze_test_loader)
    list(APPEND environment ${UMF_LEVEL_ZERO_TEST_ENVIRONMENT})
    string(APPEND stand_ins Level_Zero,)
endif()
umf_add_run(tool_test ISOLATED ENVIRONMENT ${environment} STAND_INS=${stand_ins}
    COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/tool_test.py
        $<TARGET_FILE_DIR:umf_tool>)
