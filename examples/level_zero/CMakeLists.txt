find_library(UMF_LEVEL_ZERO_LOADER ze_loader DOC "The Level Zero loader, for tests and examples")
if(TARGET ze_test_loader)
    set(loader ze_test_loader)
elseif(TARGET umf_level_zero_headers AND UMF_LEVEL_ZERO_LOADER)
    set(loader ${UMF_LEVEL_ZERO_LOADER} umf_level_zero_headers)
else()
    return()
endif()

foreach(program pool producer consumer)
    umf_add_program(example_level_zero_${program} ${program}.c LIBRARIES ${loader})
endforeach()

umf_add_run(example_level_zero_pool COMMAND example_level_zero_pool
    ENVIRONMENT ${UMF_LEVEL_ZERO_TEST_ENVIRONMENT})
umf_add_pair(example_level_zero_ipc PRODUCER example_level_zero_producer
    CONSUMER example_level_zero_consumer ENVIRONMENT ${UMF_LEVEL_ZERO_TEST_ENVIRONMENT})

# The same pair by external memory, with each kind of handle.
set(leaf umf.provider.default.LEVEL_ZERO.params)
foreach(win32 0 1)
    set(config ${CMAKE_CURRENT_BINARY_DIR}/external_${win32}.conf)
    file(CONFIGURE OUTPUT ${config}
        CONTENT "${leaf}.use_import_export_for_IPC=1\n${leaf}.use_win32_handles=${win32}\n")
    umf_add_pair(example_level_zero_ipc_external_${win32} PRODUCER example_level_zero_producer
        CONSUMER example_level_zero_consumer
        ENVIRONMENT ${UMF_LEVEL_ZERO_TEST_ENVIRONMENT} UMF_CONF_FILE=${config})
endforeach()
