# Windows has no scratch provider.
if(NOT WIN32)
    umf_add_program(example_spill spill.c)
    umf_add_run(example_spill COMMAND example_spill ${CMAKE_CURRENT_BINARY_DIR} LABELS example)
endif()
