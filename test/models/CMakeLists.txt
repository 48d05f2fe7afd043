if(CMAKE_CROSSCOMPILING OR WIN32 OR UMF_SANITIZER)
    return()
endif()
foreach(model cache_revocation channel_ring fork_gate hold_moves holds range_map)
    umf_add_run(model_${model} LABELS checker COMMAND
        ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${CMAKE_CURRENT_SOURCE_DIR}/${model}.pml)
endforeach()
