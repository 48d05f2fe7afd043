if(NOT TARGET umf_level_zero_headers)
    return()
endif()

add_library(ze_test_driver SHARED allocations.cpp commands.cpp devices.cpp empty_tables.cpp
    ipc_handles.cpp tables.cpp)
target_include_directories(ze_test_driver PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(ze_test_driver PRIVATE test_driver_core PUBLIC umf_level_zero_headers)
set_target_properties(ze_test_driver PROPERTIES CXX_VISIBILITY_PRESET hidden)

if(WIN32)
    # No loader is at hand there, so the driver takes its place.
    set_target_properties(ze_test_driver PROPERTIES PREFIX "" OUTPUT_NAME ze_loader)
    add_library(ze_test_loader ALIAS ze_test_driver)
    set(environment ZE_ENABLE_ALT_DRIVERS=ze_loader.dll)
else()
    # Its tables must point at its own functions, not at the loader's of the same names.
    target_link_options(ze_test_driver PRIVATE LINKER:-Bsymbolic LINKER:-z,nodelete)
    find_library(UMF_LEVEL_ZERO_LOADER ze_loader DOC "The Level Zero loader, for tests and examples")
    if(NOT UMF_LEVEL_ZERO_LOADER)
        message(NOTICE "The Level Zero tests are left out: libze_loader was not found.")
        return()
    endif()
    add_library(ze_test_loader INTERFACE)
    target_link_libraries(ze_test_loader INTERFACE ${UMF_LEVEL_ZERO_LOADER} umf_level_zero_headers)
    add_dependencies(ze_test_loader ze_test_driver)
    set(environment ZE_ENABLE_ALT_DRIVERS=$<TARGET_FILE:ze_test_driver>
        ZE_ENABLE_VALIDATION_LAYER=1 ZE_ENABLE_PARAMETER_VALIDATION=1)
endif()

# A program that links ze_test_loader runs on the test driver with this environment.
set(UMF_LEVEL_ZERO_TEST_ENVIRONMENT ${environment} TEST_DRIVER_STRICT_EXIT=1 CACHE INTERNAL "")
