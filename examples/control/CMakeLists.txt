foreach(program statistics custom_provider budget)
    umf_add_program(example_control_${program} ${program}.c)
    umf_add_run(example_control_${program} COMMAND example_control_${program})
endforeach()

umf_add_run(example_control_config_file COMMAND example_control_statistics
    ENVIRONMENT UMF_CONF_FILE=${CMAKE_CURRENT_SOURCE_DIR}/umf.conf)
if(UMF_BUILD_TESTS)
    set_tests_properties(example_control_config_file PROPERTIES FAIL_REGULAR_EXPRESSION "WARN"
        PASS_REGULAR_EXPRESSION "slabs: 262144 bytes.*budget: 67108864 bytes")
endif()
