if(NOT TARGET umf_cuda_driver)
    return()
endif()

foreach(program pool producer consumer)
    umf_add_program(cuda_${program} ${program}.c LIBRARIES umf_cuda_driver)
endforeach()
umf_add_run(example_cuda_pool COMMAND cuda_pool ${UMF_CUDA_TEST_OPTIONS})
umf_add_pair(example_cuda_ipc PRODUCER cuda_producer CONSUMER cuda_consumer
    ${UMF_CUDA_TEST_OPTIONS})

umf_add_program(cuda_streams streams.cpp LIBRARIES umf_cuda_driver)
set_target_properties(cuda_streams PROPERTIES CXX_STANDARD 17)
umf_add_run(example_cuda_streams COMMAND cuda_streams ${UMF_CUDA_TEST_OPTIONS})
