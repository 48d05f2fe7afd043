option(UMF_EXAMPLE_MPI "Build the MPI example; see scripts/test mpi" OFF)
if(NOT UMF_EXAMPLE_MPI)
    return()
endif()

find_package(MPI REQUIRED COMPONENTS C)
foreach(program exchange measure)
    umf_add_program(mpi_${program} ${program}.c LIBRARIES MPI::MPI_C)
    umf_add_run(example_mpi_${program} LABELS mpi TIMEOUT 300
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/two-nodes $<TARGET_FILE:mpi_${program}>)
endforeach()
