if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR CMAKE_CROSSCOMPILING OR UMF_SANITIZER OR UMF_COVERAGE
   OR NOT UMF_INSTALL)
    return()
endif()

foreach(case headers msvc_headers dependencies find_package pkg_config jemalloc proxy
        fetch_content deb)
    umf_add_run(package_${case} TIMEOUT 600 LABELS package
        ENVIRONMENT CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER}
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package_test.sh ${case} ${PROJECT_BINARY_DIR})
    # Installing writes a manifest into the build folder.
    set_tests_properties(package_${case} PROPERTIES RESOURCE_LOCK install)
endforeach()

# The manual's commands name this build folder.
if(PROJECT_BINARY_DIR STREQUAL "${PROJECT_SOURCE_DIR}/build/release")
    umf_add_run(package_manual TIMEOUT 600 LABELS package
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/manual_test.sh)
    set_tests_properties(package_manual PROPERTIES RUN_SERIAL ON)
endif()
