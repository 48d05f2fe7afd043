set(UMF_GGML_PREFIX "" CACHE PATH "A prefix with ggml, for its example; see scripts/test ggml")
if(NOT UMF_GGML_PREFIX)
    return()
endif()

umf_add_program(ggml_worker worker.cpp
    LIBRARIES ${UMF_GGML_PREFIX}/lib/libggml-base.so ${UMF_GGML_PREFIX}/lib/libggml-cpu.so)
target_include_directories(ggml_worker SYSTEM PRIVATE ${UMF_GGML_PREFIX}/include)
umf_add_run(example_ggml ISOLATED LABELS ggml TIMEOUT 300
    COMMAND ${UMF_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/run.py $<TARGET_FILE:ggml_worker>)
